package rules

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/configfile"
	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

// Secret says where one of a sink's values is kept. The value is read only when the sink
// is built, so that someone who has no credentials can still try the rules.
//
// At most one field is set, and none if the key was left out.
type Secret struct {
	// Plain is the value itself. The rules file allows that only for a URL that is no secret.
	Plain string
	// Env is the name of an environment variable.
	Env string
	// File is the path of a file.
	File string
}

// Read returns the value, without any space around it. An empty variable or file is an
// error, so the result is empty only if the rules file gave nothing.
func (s Secret) Read() (string, error) {
	switch {
	case s.File != "":
		content, err := configfile.Read(s.File)
		if err != nil {
			return "", fmt.Errorf("%w: put the secret there", err)
		}
		return requireSecret(string(content), "the file "+s.File)
	case s.Env != "":
		return requireSecret(os.Getenv(s.Env), "the environment variable "+s.Env)
	default:
		return trimSecret(s.Plain), nil
	}
}

// requireSecret trims a value that was read from source, and refuses an empty one.
func requireSecret(value, source string) (string, error) {
	value = trimSecret(value)
	if value == "" {
		return "", fmt.Errorf("%s is empty: put the secret there", source)
	}
	return value, nil
}

// trimSecret removes what editors add to a file: a byte order mark, and a final newline.
func trimSecret(value string) string {
	return strings.TrimSpace(strings.TrimPrefix(value, "\ufeff"))
}

// readSecret reads {env: NAME} or {file: PATH}. A relative path starts from the directory
// of the rules file.
func (p *parser) readSecret(secret *Secret) yamlfile.Reader {
	return func(node *yaml.Node) error {
		if node.Kind != yaml.MappingNode {
			return errors.New(
				"this value is a secret, and does not belong in the file: write {env: NAME} or {file: PATH}")
		}
		fields := yamlfile.Fields{
			"env":  yamlfile.String(&secret.Env),
			"file": yamlfile.String(&secret.File),
		}
		if err := fields.Read(node); err != nil {
			return err
		}

		hasEnv, hasFile := secret.Env != "", secret.File != ""
		if hasEnv == hasFile {
			return errors.New("write either {env: NAME} or {file: PATH}")
		}
		if hasFile && !filepath.IsAbs(secret.File) {
			secret.File = filepath.Join(filepath.Dir(p.path), secret.File)
		}
		return nil
	}
}

// readSecretOrPlain is readSecret for a value that may also be written in the file itself.
func (p *parser) readSecretOrPlain(secret *Secret) yamlfile.Reader {
	return func(node *yaml.Node) error {
		if node.Kind == yaml.MappingNode {
			return p.readSecret(secret)(node)
		}
		return yamlfile.String(&secret.Plain)(node)
	}
}

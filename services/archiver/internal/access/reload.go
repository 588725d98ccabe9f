package access

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/taskwire/taskwire/internal/config/filewatch"
)

// Watch reloads the tokens file whenever it changes, until ctx ends. If the new file cannot
// be used, the old tokens and groups stay in force.
//
// It matters that filewatch holds back a half-written file: one that ends just before a
// token's namespaces is valid, and would let that token read everything.
func (g *Guard) Watch(ctx context.Context) {
	if g.cfg.TokensFile == "" {
		return
	}
	filewatch.Poll(ctx, g.cfg.TokensFile, g.reloadIfChanged)
}

func (g *Guard) reloadIfChanged(file filewatch.Result) {
	if file.Equal(g.lastLoaded) {
		return
	}
	log := g.log.With().Str("file", g.cfg.TokensFile).Logger()
	if err := g.loadTokensFile(file); err != nil {
		g.tokensFileBroken.Set(1)
		log.Error().Err(err).Msg("kept the old tokens, since the new ones cannot be used")
		return
	}
	g.tokensFileBroken.Set(0)
	log.Info().Int("tokens", len(*g.tokens.Load())).Int("groups", len(*g.groups.Load())).Msg("reloaded the tokens")
}

// loadTokensFile puts the file's tokens and groups in force, unless it is unreadable or invalid.
func (g *Guard) loadTokensFile(file filewatch.Result) error {
	g.lastLoaded = file
	if file.Err != nil {
		return withoutPath(file.Err)
	}
	parsed, err := parseTokensFile(g.cfg.TokensFile, file.Content, g.flagTokens)
	if err != nil {
		return err
	}
	if len(parsed.groups) > 0 && !g.cfg.usesGroups() {
		// Were the groups ignored, everyone who signs in at the proxy would read everything.
		return fmt.Errorf("%s has groups, which limit nobody without --api-proxy-groups-header: "+
			"set it to the header in which the proxy lists them, like X-Forwarded-Groups", g.cfg.TokensFile)
	}
	g.groups.Store(&parsed.groups)
	g.tokens.Store(&parsed.tokens)
	return nil
}

// withoutPath rewords an error from reading the tokens file so that it leaves out the path.
// A path that names no file may be a token that was given to the wrong flag.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("the file cannot be read (%w): give the path of a YAML file of tokens", pathErr.Err)
	}
	return err
}

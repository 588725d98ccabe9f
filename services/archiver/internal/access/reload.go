package access

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/taskwire/taskwire/internal/util/retry"
)

// pollEvery is how often the tokens file is read. Polling sees a Secret's
// swapped link and an editor's rename alike.
const pollEvery = time.Second

// reading is what one look at the tokens file found.
type reading struct {
	content []byte
	err     error
}

// read leaves the path out of its error, since it may be a token given to the wrong flag.
func read(path string) reading {
	content, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("the file cannot be read (%w): give the path of a YAML file of tokens", failure.Err)
	}
	return reading{content, err}
}

func (r reading) same(other reading) bool {
	return bytes.Equal(r.content, other.content) && (r.err == nil) == (other.err == nil)
}

// adopt replaces the tokens, unless the reading is bad.
func (g *Guard) adopt(r reading) error {
	if g.judged = r; r.err != nil {
		return r.err
	}
	tokens, err := parseTokens(g.cfg.TokensFile, r.content, g.given)
	if err == nil {
		g.tokens.Store(&tokens)
	}
	return err
}

// Watch reloads the tokens file whenever it changes, until ctx ends.
func (g *Guard) Watch(ctx context.Context) {
	for g.cfg.TokensFile != "" && retry.Sleep(ctx, pollEvery) == nil {
		g.poll()
	}
}

// poll acts on a change once it has seen it twice: a file that is half written
// may end just before a token's namespaces.
func (g *Guard) poll() {
	now := read(g.cfg.TokensFile)
	steady := now.same(g.seen)
	if g.seen = now; !steady || now.same(g.judged) {
		return
	}
	log := g.log.With().Str("file", g.cfg.TokensFile).Logger()
	if err := g.adopt(now); err != nil {
		g.fileBroken.Set(1)
		log.Error().Err(err).Msg("kept the old tokens, since the new ones cannot be used")
		return
	}
	g.fileBroken.Set(0)
	log.Info().Int("tokens", len(*g.tokens.Load())).Msg("reloaded the tokens")
}

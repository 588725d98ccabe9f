package replay

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// A live watch has no end to wait for, so what a pipe has given is played once
// it has been silent for pipeQuiet, or has gone on for pipeHold.
const pipeQuiet, pipeHold = time.Second, 5 * time.Second

// input is a file, a named pipe or standard input.
type input struct {
	name  string
	open  func() (io.ReadCloser, error)
	live  bool
	ended bool
	err   error
	items []recording.Item
}

// PlayFiles plays files, directories of them, and "-" for stdin. After an error
// it still plays what it could read. It calls idle whenever it waits for more.
func (p *Player) PlayFiles(ctx context.Context, paths []string, stdin io.Reader, idle func()) error {
	inputs, err := findInputs(paths, stdin)
	if err != nil {
		return err
	}
	changes := make(chan func())
	apply := func(change func()) {
		select {
		case changes <- change:
		case <-ctx.Done():
		}
	}
	opened := make(chan struct{}, 8) // A dump of a large cluster has thousands of files.
	for _, in := range inputs {
		go func() {
			if !in.live {
				opened <- struct{}{}
				defer func() { <-opened }()
			}
			err := in.read(func(item recording.Item) { apply(func() { in.items = append(in.items, item) }) })
			apply(func() { in.ended, in.err = true, err })
		}()
	}

	for held := time.Now(); ctx.Err() == nil && slices.ContainsFunc(inputs, func(in *input) bool { return !in.ended }); {
		quiet := false
		select {
		case change := <-changes:
			change()
		case <-time.After(pipeQuiet):
			quiet = true
		case <-ctx.Done():
		}
		if (quiet || time.Since(held) > pipeHold) && !slices.ContainsFunc(inputs, func(in *input) bool { return in.mustWait(quiet) }) {
			p.playInputs(inputs)
			idle()
			held = time.Now()
		}
	}
	p.playInputs(inputs)
	p.Finish()
	for _, in := range inputs {
		err = cmp.Or(err, in.err)
	}
	return err
}

// mustWait reports an input that is in the middle of something that has an end.
func (in *input) mustWait(quiet bool) bool {
	return !in.ended && (!in.live || !quiet && len(in.items) > 0 && !in.items[0].Watched)
}

func (in *input) read(found func(recording.Item)) error {
	file, err := in.open()
	if err != nil {
		return usage.Errorf("%w: name a file of saved kubectl output", err)
	}
	defer file.Close()
	return recording.Read(in.name, file, found)
}

func (p *Player) playInputs(inputs []*input) {
	var files [][]recording.Item
	for _, in := range inputs {
		files, in.items = append(files, in.items), nil
	}
	p.Play(Merge(files))
}

func findInputs(paths []string, stdin io.Reader) (inputs []*input, err error) {
	if len(paths) == 0 {
		return nil, usage.Errorf("no file to read: name one, or pipe one in; %s", recording.Advice)
	}
	add := func(path string, live bool) {
		inputs = append(inputs, &input{name: path, live: live, open: func() (io.ReadCloser, error) { return os.Open(path) }})
	}
	for _, root := range paths {
		switch info, err := os.Stat(root); {
		case root == "-":
			inputs = append(inputs, &input{name: "stdin", live: true, open: func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }})
		case err != nil:
			return nil, usage.Errorf("%w: name a file of saved kubectl output", err)
		case !info.IsDir():
			add(root, !info.Mode().IsRegular())
		default: // What kubectl cluster-info dump --output-directory writes.
			before := len(inputs)
			err = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
				if err == nil && !entry.IsDir() && slices.Contains([]string{".json", ".jsonl", ".yaml", ".yml"}, filepath.Ext(path)) {
					add(path, false)
				}
				return err
			})
			if err != nil || len(inputs) == before {
				return nil, cmp.Or(err, usage.Errorf("%s holds no .json or .yaml file; %s", root, recording.Advice))
			}
		}
	}
	return inputs, nil
}

package replay

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/recording"
	"github.com/taskwire/taskwire/internal/usage"
)

// pipeQuiet is how long standard input must be silent for what it has given to
// be played: a live watch has no end to wait for.
const pipeQuiet = time.Second

// PlayFiles plays files, directories of them, and "-" for stdin. After an error
// it still plays what came before. It calls idle whenever it waits for more.
func (p *Player) PlayFiles(ctx context.Context, paths []string, stdin io.Reader, idle func()) error {
	if len(paths) == 0 {
		return usage.Errorf("no file to read: name one, or pipe one in; %s", recording.Advice)
	}
	var err error
	if slices.Equal(paths, []string{"-"}) {
		err = p.playPipe(ctx, stdin, idle)
	} else {
		var files [][]recording.Item
		files, err = readAll(paths, stdin)
		p.Play(Merge(files))
	}
	p.Finish()
	return err
}

func readAll(paths []string, stdin io.Reader) (files [][]recording.Item, err error) {
	read := func(name string, r io.Reader) error {
		files = append(files, nil)
		return recording.Read(name, r, func(item recording.Item) { files[len(files)-1] = append(files[len(files)-1], item) })
	}
	for _, root := range paths {
		if root == "-" {
			err = read("stdin", stdin)
		} else {
			err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				// A directory is what kubectl cluster-info dump --output-directory writes.
				if err == nil && (entry.IsDir() || path != root && !slices.Contains([]string{".json", ".jsonl", ".yaml", ".yml"}, filepath.Ext(path))) {
					return nil
				}
				file, err := os.Open(path)
				if err != nil {
					return usage.Errorf("%w: name a file of saved kubectl output", err)
				}
				defer file.Close()
				return read(path, file)
			})
		}
		if err != nil {
			return files, err
		}
	}
	if len(files) == 0 {
		return nil, usage.Errorf("%s holds no .json or .yaml file; %s", paths[0], recording.Advice)
	}
	return files, nil
}

func (p *Player) playPipe(ctx context.Context, stdin io.Reader, idle func()) error {
	found, ended := make(chan recording.Item), make(chan error, 1)
	go func() {
		ended <- recording.Read("stdin", stdin, func(item recording.Item) {
			select {
			case found <- item:
			case <-ctx.Done():
			}
		})
	}()
	var items []recording.Item
	for {
		select {
		case item := <-found:
			items = append(items, item)
		case <-time.After(pipeQuiet):
			p.Play(items)
			items = nil
			idle()
		case err := <-ended:
			p.Play(items)
			return err
		case <-ctx.Done():
			p.Play(items)
			return nil
		}
	}
}

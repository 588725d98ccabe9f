package replay

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// recordingExtensions are those of the files that are read from a directory.
var recordingExtensions = []string{".json", ".jsonl", ".yaml", ".yml"}

// input is a file, a named pipe or standard input.
type input struct {
	name string
	open func() (io.ReadCloser, error)
	// isPipe is set if the input may never end.
	isPipe bool

	// Only the goroutine of PlayFiles uses these.
	unplayed []recording.Item
	ended    bool
	err      error
}

func (in *input) read(found func(recording.Item)) error {
	file, err := in.open()
	if err != nil {
		return unreadableFileError(err)
	}
	defer file.Close()
	return recording.Read(in.name, file, found)
}

func (in *input) store(result readResult) {
	if result.ended {
		in.ended = true
		in.err = result.err
		return
	}
	in.unplayed = append(in.unplayed, result.item)
}

// isFull reports whether a pipe has given more than any one list holds. That much is played
// without waiting for a pause, which may never come.
func (in *input) isFull() bool {
	return in.isPipe && len(in.unplayed) > recording.MaxListItems
}

// isIncomplete reports whether the input is in the middle of something that will end, and that
// must be played as a whole: a regular file, or a dump that is still arriving through a pipe.
// quiet says that no input has given anything for pipeQuietTime.
func (in *input) isIncomplete(quiet bool) bool {
	if in.ended {
		return false
	}
	if !in.isPipe {
		return true
	}
	holdsDump := len(in.unplayed) > 0 && !in.unplayed[0].Watched
	return holdsDump && !quiet && !in.isFull()
}

// findInputs turns the command's arguments into inputs.
func findInputs(paths []string, stdin io.Reader) ([]*input, error) {
	if len(paths) == 0 {
		return nil, usage.Errorf("no file to read: name one, or pipe one in; %s", recording.Advice)
	}

	var inputs []*input
	for _, path := range paths {
		if path == "-" {
			inputs = append(inputs, stdinInput(stdin))
			continue
		}
		found, err := inputsAt(path)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, found...)
	}
	return inputs, nil
}

func inputsAt(path string) ([]*input, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, unreadableFileError(err)
	}
	if info.IsDir() {
		return inputsInDirectory(path)
	}
	in := fileInput(path)
	in.isPipe = !info.Mode().IsRegular()
	return []*input{in}, nil
}

// inputsInDirectory finds recordings at any depth, as `kubectl cluster-info dump
// --output-directory` writes them.
func inputsInDirectory(dir string) ([]*input, error) {
	var inputs []*input
	root := dir + string(filepath.Separator) // This makes WalkDir follow dir if it is a symbolic link.
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if !entry.IsDir() && slices.Contains(recordingExtensions, filepath.Ext(path)) {
			inputs = append(inputs, fileInput(path))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(inputs) == 0 {
		return nil, usage.Errorf("%s holds no .json or .yaml file; %s", dir, recording.Advice)
	}
	return inputs, nil
}

func fileInput(path string) *input {
	return &input{
		name: path,
		open: func() (io.ReadCloser, error) { return os.Open(path) },
	}
}

func stdinInput(stdin io.Reader) *input {
	return &input{
		name:   "stdin",
		open:   func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil },
		isPipe: true,
	}
}

func unreadableFileError(err error) error {
	return usage.Errorf("%w: name a file of saved kubectl output", err)
}

package filewatch

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestPollReportsOnlyWhatItHasReadTwice(t *testing.T) {
	const missing = "(no file)"
	// Each step puts the file in a state, and lets Poll read it once.
	steps := []struct {
		file string
		want []string
	}{
		{file: "old"},
		{file: "old", want: []string{"old"}},
		{file: "old", want: []string{"old"}},
		{file: "half writ"},
		{file: "half written no more"},
		{file: "half written no more", want: []string{"half written no more"}},
		{file: missing},
		{file: missing, want: []string{missing}},
		{file: ""},
		{file: "", want: []string{""}},
	}
	path := filepath.Join(t.TempDir(), "settings.yaml")

	synctest.Test(t, func(t *testing.T) {
		results := make(chan Result, len(steps))
		go Poll(t.Context(), path, func(result Result) { results <- result })

		for i, step := range steps {
			err := os.RemoveAll(path)
			if err == nil && step.file != missing {
				err = os.WriteFile(path, []byte(step.file), 0o600)
			}
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(Interval)
			synctest.Wait()

			var got []string
			for len(results) > 0 {
				if result := <-results; result.Err != nil {
					got = append(got, missing)
				} else {
					got = append(got, string(result.Content))
				}
			}
			if !slices.Equal(got, step.want) {
				t.Errorf("step %d, file %q: got %q, want %q", i, step.file, got, step.want)
			}
		}
	})
}

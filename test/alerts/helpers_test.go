package alerts

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

// must unwraps a value and an error, and fails the test on the error. Use it like must(os.ReadFile(path))(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		noError(t, err)
		return value
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	noError(t, os.WriteFile(path, []byte(content), 0o600))
}

// waitFor polls until a condition holds, and fails the test if that takes too long.
func waitFor(t *testing.T, what string, condition func() bool) {
	t.Helper()
	testenv.Eventually(t, what, func() error {
		if !condition() {
			return errors.New("it has not happened")
		}
		return nil
	})
}

// waitForHTTP polls until a URL answers with a 200.
func waitForHTTP(t *testing.T, what, url string) {
	t.Helper()
	testenv.Eventually(t, what, func() error {
		_, err := httpGet(url)
		return err
	})
}

// httpGet returns the body at a URL, and an error too unless the status is 200.
func httpGet(url string) (string, error) {
	resp, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()

	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", resp.Status, body)
	}
	return string(body), err
}

// wantPhrases checks that a command's output has each phrase. Any run of white space in it counts as one space.
func wantPhrases(t *testing.T, output string, phrases ...string) {
	t.Helper()
	oneLine := strings.Join(strings.Fields(output), " ")
	for _, phrase := range phrases {
		if !strings.Contains(oneLine, phrase) {
			t.Errorf("no %q in:\n%s", phrase, output)
		}
	}
}

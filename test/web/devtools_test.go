package web

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

const (
	// messageEnd follows each JSON message on Chromium's pipes.
	messageEnd = 0

	answerTimeout = 90 * time.Second
)

// object is a JSON object.
type object = map[string]any

// devTools is a connection to a headless Chromium. It speaks the DevTools protocol itself, over
// a pair of pipes, because a driver library takes a minute to compile and the tests need few calls.
type devTools struct {
	t           *testing.T
	commandPipe *os.File
	answerPipe  *os.File
	answers     *bufio.Reader

	// sessionID addresses commands to a tab. While it is empty, they go to the browser itself.
	sessionID     string
	lastCommandID int

	// pageErrors are the page's uncaught exceptions and console errors, and whatever its content
	// security policy refused.
	pageErrors []string
	// requestedURLs are all the URLs that the page has requested.
	requestedURLs []string
}

// message is either the answer to a command, which has an ID, or an event, which has a Method.
type message struct {
	ID     int
	Result json.RawMessage
	Error  json.RawMessage

	Method string
	Params struct {
		Type    string                         // Set by Runtime.consoleAPICalled.
		Entry   struct{ Source, Level string } // Set by Log.entryAdded.
		Request struct{ URL string }           // Set by Network.requestWillBeSent.
	}
}

// startChromium starts a headless Chromium that lasts until the test ends.
func startChromium(t *testing.T) *devTools {
	t.Helper()
	cmd := chromiumCommand(t)

	// Chromium reads commands from file descriptor 3, and writes answers to 4.
	commandReader, commandWriter := newPipe(t)
	answerReader, answerWriter := newPipe(t)
	cmd.ExtraFiles = []*os.File{commandReader, answerWriter}
	testenv.StartCmd(t, cmd)
	_ = commandReader.Close()
	_ = answerWriter.Close()

	t.Cleanup(func() {
		_ = commandWriter.Close()
		_ = answerReader.Close()
	})
	return &devTools{
		t:           t,
		commandPipe: commandWriter,
		answerPipe:  answerReader,
		answers:     bufio.NewReader(answerReader),
	}
}

// chromiumCommand returns the command for a Chromium that can reach only 127.0.0.1.
func chromiumCommand(t *testing.T) *exec.Cmd {
	t.Helper()
	program, err := exec.Command("../../scripts/ensure-chromium", "--no-install").Output()
	if err != nil {
		t.Fatalf("no Chromium; run `make test`, which installs it: %v", err)
	}

	args := []string{
		"--headless",
		"--remote-debugging-pipe",
		"--user-data-dir=" + newProfileDir(t),
		"--window-size=1280,900",
		"--disable-gpu",
		"--disable-dev-shm-usage",
		"--no-first-run",
		"--disable-background-networking",
		"--disable-component-update",
		"--disable-sync",
		"--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not run its sandbox as root.
	}
	return exec.Command(strings.TrimSpace(string(program)), args...)
}

// newProfileDir is like t.TempDir, but retries the removal: Chromium's helper processes go on
// writing for a moment after it has exited.
func newProfileDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "taskwire-chromium-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		testenv.Eventually(t, "Chromium's profile to be removed", func() error { return os.RemoveAll(dir) })
	})
	return dir
}

func newPipe(t *testing.T) (reader, writer *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	return reader, writer
}

// openTab opens a blank tab, to which all later commands go.
func (d *devTools) openTab() {
	d.t.Helper()
	var target struct{ TargetID string }
	d.mustCall("Target.createTarget", object{"url": "about:blank"}, &target)

	var session struct{ SessionID string }
	d.mustCall("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}, &session)
	d.sessionID = session.SessionID

	// These domains send the events that recordEvent reads.
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		d.mustCall(domain+".enable", object{}, nil)
	}
	d.mustCall("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
}

// mustCall is like call, but ends the test if Chromium refuses the command.
func (d *devTools) mustCall(method string, params object, result any) {
	d.t.Helper()
	if err := d.call(method, params, result); err != nil {
		d.t.Fatal(err)
	}
}

// call sends a command and decodes its answer into result, which may be nil. It returns an error
// if Chromium refuses the command, and ends the test if the connection fails.
func (d *devTools) call(method string, params object, result any) error {
	d.t.Helper()
	if err := d.send(method, params); err != nil {
		d.t.Fatalf("%s: %v", method, err)
	}
	answer, err := d.readAnswer()
	if err != nil {
		d.t.Fatalf("%s: %v", method, err)
	}

	if answer.Error != nil {
		return fmt.Errorf("%s: %s", method, answer.Error)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(answer.Result, result)
}

func (d *devTools) send(method string, params object) error {
	d.lastCommandID++
	command := object{"id": d.lastCommandID, "method": method, "params": params}
	if d.sessionID != "" {
		command["sessionId"] = d.sessionID
	}

	encoded, err := json.Marshal(command)
	if err != nil {
		return err
	}
	_, err = d.commandPipe.Write(append(encoded, messageEnd))
	return err
}

// readAnswer reads up to the answer to the last command, and records the events that come before it.
func (d *devTools) readAnswer() (*message, error) {
	if err := d.answerPipe.SetReadDeadline(time.Now().Add(answerTimeout)); err != nil {
		return nil, err
	}
	for {
		raw, err := d.answers.ReadBytes(messageEnd)
		if err != nil {
			return nil, err
		}
		raw = raw[:len(raw)-1]

		var received message
		if err := json.Unmarshal(raw, &received); err != nil {
			return nil, fmt.Errorf("%w in %s", err, raw)
		}
		if received.ID == d.lastCommandID {
			return &received, nil
		}
		d.recordEvent(&received, raw)
	}
}

func (d *devTools) recordEvent(event *message, raw []byte) {
	switch {
	case event.Method == "Network.requestWillBeSent":
		d.requestedURLs = append(d.requestedURLs, event.Params.Request.URL)
	case isPageError(event):
		d.pageErrors = append(d.pageErrors, string(raw))
	}
}

// isPageError reports whether an event tells of a bug in the page. A failed request does not,
// because some tests provoke a 401 or a 503.
func isPageError(event *message) bool {
	switch event.Method {
	case "Runtime.exceptionThrown":
		return true
	case "Runtime.consoleAPICalled":
		return event.Params.Type == "error"
	}
	entry := event.Params.Entry
	return entry.Level == "error" && entry.Source != "network"
}

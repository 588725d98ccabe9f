package web

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv"
)

// browser is one tab of a headless Chromium. It speaks the DevTools protocol over
// a pipe: the few calls here do not repay a driver's minute of compiling.
type browser struct {
	t        *testing.T
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	session  string
	calls    int
	// complaints are the page's uncaught exceptions and console errors, and what its policy refused.
	complaints []string
	requests   []string
}

type object = map[string]any

// openBrowser fails the test at its end if the page complained, or asked anything of another origin.
func openBrowser(t *testing.T, origin string) *browser {
	t.Helper()
	program, err := exec.Command("../../scripts/ensure-chromium", "--no-install").Output()
	if err != nil {
		t.Fatalf("no Chromium; run `make test`, which installs it: %v", err)
	}
	theirCommands, commands, err1 := os.Pipe()
	answers, theirAnswers, err2 := os.Pipe()
	profile, err3 := os.MkdirTemp("", "taskwire-chromium-")
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { // Its helper processes go on writing for a moment.
		testenv.Eventually(t, "Chromium's profile to go", func() error { return os.RemoveAll(profile) })
	})
	cmd := exec.Command(strings.TrimSpace(string(program)), "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile, "--window-size=1280,900",
		"--disable-gpu", "--disable-dev-shm-usage", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	testenv.StartCmd(t, cmd)
	_, _ = theirCommands.Close(), theirAnswers.Close()

	b := &browser{t: t, commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	t.Cleanup(func() {
		_, _ = commands.Close(), answers.Close()
		for _, complaint := range b.complaints {
			t.Errorf("the page complained: %s", complaint)
		}
		for _, url := range b.requests {
			if !strings.HasPrefix(url, origin+"/") && !strings.HasPrefix(url, "data:") {
				t.Errorf("the page asked for %s", url)
			}
		}
	})
	var tab struct{ TargetID, SessionID string }
	b.must("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.must("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Runtime", "Log", "Network"} {
		b.must(domain+".enable", object{}, nil)
	}
	b.must("Emulation.setFocusEmulationEnabled", object{"enabled": true}, nil)
	return b
}

// call sends a command and reads up to its answer, noting the events on the way.
func (b *browser) call(method string, params object, result any) error {
	b.t.Helper()
	b.calls++
	command := object{"id": b.calls, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	encoded, _ := json.Marshal(command)
	_, err := b.commands.Write(append(encoded, 0))
	if err := errors.Join(err, b.answers.SetReadDeadline(time.Now().Add(90*time.Second))); err != nil {
		b.t.Fatalf("%s: %v", method, err)
	}
	for {
		raw, err := b.reader.ReadBytes(0)
		if err != nil {
			b.t.Fatalf("%s: %v", method, err)
		}
		var message struct {
			ID            int
			Method        string
			Result, Error json.RawMessage
			Params        struct {
				Type    string
				Entry   struct{ Source, Level string }
				Request struct{ URL string }
			}
		}
		if err := json.Unmarshal(raw[:len(raw)-1], &message); err != nil {
			b.t.Fatalf("%s: %v in %s", method, err, raw)
		}
		switch p := message.Params; {
		case message.ID == b.calls && message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error)
		case message.ID == b.calls && result == nil:
			return nil
		case message.ID == b.calls:
			return json.Unmarshal(message.Result, result)
		case message.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, p.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Method == "Runtime.consoleAPICalled" && p.Type == "error",
			p.Entry.Level == "error" && p.Entry.Source != "network": // Some tests ask for a 401 or a 503.
			b.complaints = append(b.complaints, string(raw))
		}
	}
}

func (b *browser) must(method string, params object, result any) {
	b.t.Helper()
	if err := b.call(method, params, result); err != nil {
		b.t.Fatal(err)
	}
}

// eval gives the value of a JavaScript expression, as a string.
func (b *browser) eval(expression string) (string, error) {
	b.t.Helper()
	var answer struct {
		Result           struct{ Value, Description string }
		ExceptionDetails *struct{}
	}
	err := b.call("Runtime.evaluate", object{"expression": "String(" + expression + ")"}, &answer)
	if answer.ExceptionDetails != nil {
		err = errors.New(answer.Result.Description)
	}
	return answer.Result.Value, err
}

// await waits until a JavaScript expression is true.
func (b *browser) await(expression string) {
	b.t.Helper()
	testenv.Eventually(b.t, expression, func() error {
		value, err := b.eval(expression)
		if err == nil && value == "true" {
			return nil
		}
		shown, _ := b.eval("location.href + '\\n' + document.body.innerText")
		return errors.Join(err, fmt.Errorf("it is %q at %.3000s", value, shown))
	})
}

// find is an expression for the first element that matches a selector and shows a text.
func find(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.innerText.includes(%q))", selector, text)
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.must("Page.navigate", object{"url": url}, nil)
}

func (b *browser) see(selector, text string) {
	b.t.Helper()
	b.await("!!" + find(selector, text))
}

// follow puts the focus on a link, which only works if the keyboard can reach it, and presses Enter.
func (b *browser) follow(selector, text string) {
	b.t.Helper()
	b.focus(selector, text)
	b.enter()
}

func (b *browser) focus(selector, text string) {
	b.t.Helper()
	b.await("((e) => (e.focus(), document.activeElement === e))(" + find(selector, text) + ")")
}

// fill types into a field and presses Enter.
func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.focus(selector, "")
	b.must("Input.insertText", object{"text": text}, nil)
	b.enter()
}

func (b *browser) enter() {
	b.t.Helper()
	b.must("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"}, nil)
	b.must("Input.dispatchKeyEvent", object{"type": "keyUp", "key": "Enter", "windowsVirtualKeyCode": 13}, nil)
}

package sink

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

var update = flag.Bool("update", false, "rewrite the golden payloads in testdata")

// clockDependent matches the times and signatures that differ from run to run. The group in each pattern is the text
// that introduces the value. Other tests check these values.
var clockDependent = []*regexp.Regexp{
	regexp.MustCompile(`("(?:timestamp|sign|endsAt)": ")[^"]+`),
	regexp.MustCompile(`([?&](?:timestamp|sign)=)[^&\n]+`),
	regexp.MustCompile(`(?m)^((?:Date|Webhook-Timestamp|Webhook-Signature): ).+`),
}

// TestGoldenPayloads follows one alert through its life with every type of sink, and compares what is sent with the
// sink's file in testdata. To accept a change, run it with -update.
func TestGoldenPayloads(t *testing.T) {
	sinkTypes := append(slices.Sorted(maps.Keys(drivers)), templated)
	for _, sinkType := range sinkTypes {
		t.Run(sinkType, func(t *testing.T) {
			if sinkType == "email" {
				target, server := startEmailSink(t)
				sendLifeOfAlert(t, target)
				compareWithGolden(t, sinkType, strings.Join(server.received(), "\n\n"))
				return
			}

			target, service := startSink(t, sinkType)
			sendLifeOfAlert(t, target)
			var formatted []string
			for _, req := range service.received() {
				formatted = append(formatted, formatRequest(t, req))
			}
			compareWithGolden(t, sinkType, strings.Join(formatted, "\n"))
		})
	}
}

func TestGoldenLogLines(t *testing.T) {
	var logged bytes.Buffer
	target := NewLog(zerolog.New(&logged))

	silenced := escalatedMessage()
	silenced.Event.Data.Alert.Silence = "silence-1"
	routed := resolvedMessage()
	routed.Event.Data.Alert.Sinks = []string{"team"}
	for _, msg := range []*Message{openedMessage(), silenced, routed} {
		mustSend(t, target, msg)
	}
	compareWithGolden(t, "log", logged.String())
}

// sendLifeOfAlert opens, escalates and resolves an alert, and then sends a digest if the sink takes those.
func sendLifeOfAlert(t *testing.T, target *Target) {
	t.Helper()
	thread := ""
	for _, msg := range []*Message{openedMessage(), escalatedMessage(), resolvedMessage()} {
		msg.Thread = thread
		mustSend(t, target, msg)
		thread = msg.Thread
	}
	if target.Settings.HumanReadable() {
		mustSend(t, target, digestMessage())
	}
}

// formatRequest prints a request with its headers sorted and its body indented if that is JSON.
func formatRequest(t *testing.T, req request) string {
	t.Helper()
	var out bytes.Buffer
	fmt.Fprintln(&out, req.Method, req.URL)
	for _, name := range slices.Sorted(maps.Keys(req.Header)) {
		addedByTransport := name == "Accept-Encoding" || name == "Content-Length"
		if !addedByTransport {
			fmt.Fprintf(&out, "%s: %s\n", name, req.Header.Get(name))
		}
	}
	if !strings.Contains(req.Header.Get("Content-Type"), "json") {
		return out.String() + req.body + "\n"
	}
	if err := json.Indent(&out, []byte(req.body), "", "  "); err != nil {
		t.Fatalf("the body is not JSON: %v\n%s", err, req.body)
	}
	return out.String() + "\n"
}

func compareWithGolden(t *testing.T, name, got string) {
	t.Helper()
	for _, pattern := range clockDependent {
		got = pattern.ReplaceAllString(got, "${1}VARIES")
	}

	path := filepath.Join("testdata", name+".golden")
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v: run the test with -update to write it", err)
	}
	if got != string(want) {
		t.Errorf("the payloads differ from %s; run the test with -update and read the diff. Got:\n%s", path, got)
	}
}

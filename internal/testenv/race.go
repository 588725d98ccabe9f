package testenv

import (
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// raceReportStart begins each report of the race detector, on a program's standard error.
const raceReportStart = "WARNING: DATA RACE"

// raceDetectorIsOn reports whether this test was built by `go test -race`.
func raceDetectorIsOn() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// CheckNoRace fails the test if a program's standard error has a report of the race detector. The program goes on
// after such a report, so nothing else would show it.
func CheckNoRace(t testing.TB, program, stderr string) {
	t.Helper()
	_, report, found := strings.Cut(stderr, raceReportStart)
	if !found {
		return
	}
	report, _, _ = strings.Cut(report, "==================")
	t.Errorf("%s has a data race:%s", program, report)
}

package logscan

import (
	"slices"
	"strings"
	"testing"
)

func TestEveryEntryOfTheCatalogIsCompleteAndMatchesItsExample(t *testing.T) {
	for _, pattern := range catalog() {
		if pattern.Source == "" || pattern.Advice == "" || pattern.Summary == "" {
			t.Errorf("%s lacks its source, advice or summary", pattern.Name)
		}
		if pattern.Match.Regexp != nil && len(pattern.Contains) == 0 {
			t.Errorf("%s has an expression with no phrase, and would slow down every line", pattern.Name)
		}

		finding := Scanner{}.Scan(strings.Split(pattern.Example, "\n"))
		if finding == nil || finding.pattern != pattern {
			t.Errorf("the example of %s, %q, gives %+v", pattern.Name, pattern.Example, finding)
		}
	}
}

func TestReleasedSignatureNamesAreStillInTheCatalog(t *testing.T) {
	released := []string{
		"gpu_ecc", "gpu_xid_application", "gpu_xid", "gpu_lost", "cuda_oom", "no_space", "nccl_timeout", "nccl_error",
		"python_exception",
	}
	for _, name := range released {
		if !slices.ContainsFunc(catalog(), func(p *preparedPattern) bool { return p.Name == name }) {
			t.Errorf("%s is gone", name)
		}
	}
}

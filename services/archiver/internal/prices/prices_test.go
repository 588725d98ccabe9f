package prices

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/util/usage"
)

func open(t *testing.T, content string) (*Source, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "prices.yaml")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Open(path)
}

func TestAFileReadsTheSameHoweverItIsTyped(t *testing.T) {
	want := &List{Currency: "USD", gpuHour: map[string]float64{"default": 2, "h100": 5.5}, cpuHour: 0.03}
	for _, content := range []string{
		"currency: USD\ngpuHour: {default: 2, H100: 5.5} # by model\ncpuHour: 0.03\n",
		"\ufeff---\r\ncurrency: USD\r\n\r\ngpuHour:\r\n  default: 2\r\n  H100: 5.5\r\ncpuHour: .03\r\n---\r\n",
		"Currency: 'USD'\nGPUHour: {Default: '2', h100: \"5.50\"}\ncpuhour: 3e-2",
		`{"currency": "USD", "gpuHour": {"default": 2, "H100": 5.5}, "cpuHour": 0.03}`,
	} {
		source, err := open(t, content)
		if err != nil {
			t.Errorf("%q: %v", content, err)
		} else if got := source.Current(); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v", content, got)
		}
	}
}

func TestAModelHasItsOwnPriceOrTheDefaultOrNone(t *testing.T) {
	tests := []struct {
		content, model string
		want           float64
		wantPriced     bool
	}{
		{content: "gpuHour: {default: 2, h100: 5}", model: "H100", want: 5, wantPriced: true},
		{content: "gpuHour: {default: 2, H100: 0}", model: "H100", want: 0, wantPriced: true},
		{content: "gpuHour: {default: 2, H100: 5}", model: "", want: 2, wantPriced: true},
		{content: "gpuHour: 3", model: "L4", want: 3, wantPriced: true},
		{content: "gpuHour: {H100: 5}", model: "L4"},
		{content: "cpuHour: 1", model: "L4"},
	}
	for _, test := range tests {
		list, err := parse([]byte(test.content))
		if err != nil {
			t.Fatal(err)
		}
		if got, isPriced := list.GPUHour(test.model); got != test.want || isPriced != test.wantPriced {
			t.Errorf("with %q, %q costs %v, %v", test.content, test.model, got, isPriced)
		}
	}
}

func TestABadFileIsRefusedWithItsLine(t *testing.T) {
	for content, want := range map[string]string{
		"currency: USD\ngpuHours: 2":            `prices.yaml:2: there is no key "gpuHours": did you mean "gpuHour"?`,
		"gpuHour:\n  default: 2\n  H100: -5":    `prices.yaml:3: "-5" is not a price`,
		"gpuHour:\n  H100: $5":                  `prices.yaml:2: "$5" is not a price`,
		"gpuHour:\n  H100: NaN":                 `prices.yaml:2: "NaN" is not a price`,
		"gpuHour: 2\ncpuHour: 0,03":             `prices.yaml:2: "0,03" is not a price`,
		"gpuHour: {default: 2,50}":              `prices.yaml:1: "50" has no price`,
		"gpuHour:\n  H100: 5\n  h100: 4":        `prices.yaml:3: h100 is already set on line 2`,
		"cpuHour: 1\ngpuHour:\n  - H100: 5":     `prices.yaml:3: expected keys and values`,
		"gpuHour: 2\ncurrency: \"\\e[2J\"":      `prices.yaml:2: "\x1b[2J" is not the short name of a currency`,
		"gpuHour: 2\n---\ncpuHour: 1":           `prices.yaml:3: a second document begins`,
		"currency: USD\ngpuHour:\n\tdefault: 2": `prices.yaml is not valid YAML: line 3`,
		"currency: USD":                         `prices.yaml: the file has no prices`,
		"":                                      `prices.yaml: the file has no prices`,
	} {
		if _, err := open(t, content); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", content, err, want)
		}
	}
}

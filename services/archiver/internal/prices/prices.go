// Package prices reads the file that says what an hour of a GPU or a CPU costs, and follows
// it as it changes. prices.go has the file's format, and source.go the reloading.
package prices

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/yamlfile"
)

const (
	// defaultModel is the key under gpuHour for every model that has no price of its own.
	defaultModel = "default"
	// maxPrice keeps every cost finite.
	maxPrice          = 1e12
	maxCurrencyLength = 16

	example = "gpuHour: {default: 2}"
)

// List is the content of a prices file. It never changes.
type List struct {
	// Currency is only a name to show. It may be empty.
	Currency string
	// gpuHour has the models in lower case.
	gpuHour map[string]float64
	cpuHour float64
}

// GPUHour returns the price of a model, in any letter case, or else the default. It
// returns false if there is neither.
func (l *List) GPUHour(model string) (price float64, isPriced bool) {
	if price, isPriced = l.gpuHour[strings.ToLower(model)]; isPriced {
		return price, true
	}
	price, isPriced = l.gpuHour[defaultModel]
	return price, isPriced
}

// Mismatches compares the list with the models that were used. It returns those of them that get
// the default price, and the models of the list that were not used. If there are both, the list
// may have a model under the wrong name.
func (l *List) Mismatches(usedModels []string) (atDefault, unused []string) {
	unusedPrices := maps.Clone(l.gpuHour)
	delete(unusedPrices, defaultModel)
	_, hasDefault := l.gpuHour[defaultModel]

	for _, model := range usedModels {
		_, hasOwnPrice := l.gpuHour[strings.ToLower(model)]
		if hasDefault && !hasOwnPrice {
			atDefault = append(atDefault, model)
		}
		delete(unusedPrices, strings.ToLower(model))
	}
	return atDefault, slices.Sorted(maps.Keys(unusedPrices))
}

// CPUHour is 0 if the file does not charge for CPUs.
func (l *List) CPUHour() float64 { return l.cpuHour }

// parse reads a file such as this. Its error has the line, if there is one.
//
//	currency: USD
//	gpuHour: {default: 2, NVIDIA-H100-80GB-HBM3: 5}
//	cpuHour: 0.03
func parse(content []byte) (*List, error) {
	list := &List{gpuHour: map[string]float64{}}
	hasDocument := false
	for document, err := range yamlfile.Documents(content) {
		if err != nil {
			return nil, err
		}
		if yamlfile.IsNull(document) {
			continue
		}
		if hasDocument {
			return nil, yamlfile.At(document.Line, `a second document begins: remove the "---" before it`)
		}
		hasDocument = true
		if err := eachPairIgnoringCase(document, list.readField); err != nil {
			return nil, err
		}
	}

	if len(list.gpuHour) == 0 && list.cpuHour == 0 {
		return nil, errors.New("the file has no prices: write some, like " + example)
	}
	return list, nil
}

func (l *List) readField(key string, value *yaml.Node) error {
	switch strings.ToLower(key) {
	case "currency":
		return yamlfile.Scalar(l.readCurrency)(value)
	case "cpuhour":
		return readPrice(value, func(price float64) { l.cpuHour = price })
	case "gpuhour":
		if value.Kind == yaml.ScalarNode {
			return l.readGPUPrice(defaultModel, value)
		}
		return eachPairIgnoringCase(value, l.readGPUPrice)
	}
	return yamlfile.OneOf("key", key, []string{"currency", "gpuHour", "cpuHour"})
}

func (l *List) readCurrency(name string) error {
	l.Currency = strings.TrimSpace(name)
	isUnprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	if len(l.Currency) > maxCurrencyLength || strings.ContainsFunc(l.Currency, isUnprintable) {
		return fmt.Errorf("%.40q is not the short name of a currency, like USD", name)
	}
	return nil
}

func (l *List) readGPUPrice(model string, value *yaml.Node) error {
	if yamlfile.IsNull(value) {
		// In {default: 2,50} YAML takes the comma for the start of another key.
		return fmt.Errorf("%.80q has no price: give a number, with a point for decimals, like 2.5", model)
	}
	return readPrice(value, func(price float64) { l.gpuHour[strings.ToLower(model)] = price })
}

// readPrice passes a number to set, whether or not it is in quotes.
func readPrice(value *yaml.Node, set func(price float64)) error {
	return yamlfile.Scalar(func(text string) error {
		price, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		isInRange := price >= 0 && price <= maxPrice // This is false for NaN.
		if err != nil || !isInRange {
			return fmt.Errorf("%.40q is not a price: give a number that is not negative, "+
				"with no currency and a point for decimals, like 2.5", text)
		}
		set(price)
		return nil
	})(value)
}

// eachPairIgnoringCase reads a mapping, and refuses two keys that differ only in letter case.
func eachPairIgnoringCase(mapping *yaml.Node, read func(key string, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode {
		return yamlfile.At(mapping.Line, "expected keys and values, like %s", example)
	}
	lineOfKey := map[string]int{}
	return yamlfile.EachMergedPair(mapping, func(key, value *yaml.Node) error {
		name := strings.TrimSpace(key.Value)
		if firstLine, repeated := lineOfKey[strings.ToLower(name)]; repeated {
			return &yamlfile.DuplicateKeyError{Key: key, FirstLine: firstLine}
		}
		lineOfKey[strings.ToLower(name)] = key.Line
		return read(name, value)
	})
}

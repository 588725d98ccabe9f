// Package terms turns text and labels into Postgres's tsvector and tsquery.
//
// Postgres's own parser would keep "ghcr.io/ml/train:v2" or "gpu-17" in pieces
// that depend on its locale. Here a word is any run of letters and digits.
package terms

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

const (
	maxLetters = 64
	// maxStored and maxAsked count words, or a selector's terms.
	maxStored = 256
	maxAsked  = 32
)

func words(text string) []string {
	all := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range all {
		if len(word) > maxLetters {
			letters := []rune(word)
			all[i] = string(letters[:min(len(letters), maxLetters)])
		}
	}
	return all
}

var escaper = strings.NewReplacer(`'`, `''`, `\`, `\\`)

// label is the term for "key" or "key=value". It starts with a sign, so no word begins it.
func label(pair string) string { return "'=" + escaper.Replace(storable.Key(pair)) + "'" }

// Vector is the tsvector of the texts' words and of the labels.
func Vector(labelled map[string]string, texts ...string) string {
	all := words(strings.Join(texts, " "))
	all = all[:min(len(all), maxStored)]
	for key, value := range labelled {
		all = append(all, label(key), label(key+"="+value))
	}
	return strings.Join(all, " ")
}

// Query is tsqueries that must all match.
type Query []string

// String is the query as one tsquery.
func (q Query) String() string { return strings.Join(q, " & ") }

// Search matches where each of the text's words begins a stored word.
func Search(text string) (Query, error) {
	all := words(text)
	if len(all) == 0 && strings.TrimSpace(text) != "" || len(all) > maxAsked {
		return nil, fmt.Errorf("must have 1 to %d words of letters or digits", maxAsked)
	}
	var q Query
	for _, word := range all {
		q = append(q, word+":*")
	}
	return q, nil
}

// Selector matches the labels that a kubectl label selector would.
func Selector(selector string) (Query, error) {
	requirements, err := labels.ParseToRequirements(selector)
	if err != nil {
		return nil, errors.New("must be a label selector, with =, !=, in, notin, a key or !key")
	}
	var q Query
	asked := 0
	for _, r := range requirements {
		var choices []string
		for _, value := range r.ValuesUnsorted() {
			choices = append(choices, label(r.Key()+"="+value))
		}
		if choices == nil {
			choices = []string{label(r.Key())}
		}
		if asked += len(choices); asked > maxAsked {
			return nil, fmt.Errorf("may have at most %d values", maxAsked)
		}
		term := "(" + strings.Join(choices, " | ") + ")"
		switch r.Operator() {
		case selection.GreaterThan, selection.LessThan:
			return nil, errors.New("cannot compare with < or >: use in (a,b)")
		case selection.NotEquals, selection.NotIn, selection.DoesNotExist:
			term = "!" + term
		default:
		}
		q = append(q, term)
	}
	return q, nil
}

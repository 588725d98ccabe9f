// Package terms turns text and labels into Postgres's full-text search types: a
// tsvector to store with a row, and a tsquery to search for it.
//
// Postgres's own parser would split "ghcr.io/ml/train:v2" or "gpu-17" in ways that
// depend on its locale. Here a word is any run of letters and digits. Labels go in
// the same tsvector, so that one index serves both searches and label selectors.
package terms

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/jackc/pgx/v5/pgtype"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

const (
	// maxWordLetters is where a longer word is cut.
	maxWordLetters = 64
	// maxStoredWords is how many words of a row's text can be searched for.
	maxStoredWords = 256
	// maxQueryTerms limits the words of a search, and the values of a selector.
	maxQueryTerms = 32
)

// Vector returns the tsvector of the texts' words and of the labels. The text
// "Train-7" with the label team=ml gives: train 7 '=team' '=team=ml'.
func Vector(labelSet map[string]string, texts ...string) string {
	terms := storedWords(texts)
	for key, value := range labelSet {
		terms = append(terms, labelTerm(key), labelTerm(key+"="+value))
	}
	return strings.Join(terms, " ")
}

// BinaryVector is [Vector], without labels, for COPY's binary format. Postgres
// removes duplicate words only from the text form, so here that is done before sending.
func BinaryVector(texts ...string) pgtype.TSVector {
	terms := storedWords(texts)
	slices.Sort(terms)
	terms = slices.Compact(terms)

	lexemes := make([]pgtype.TSVectorLexeme, len(terms))
	for i, term := range terms {
		lexemes[i].Word = term
	}
	return pgtype.TSVector{Lexemes: lexemes, Valid: true}
}

func storedWords(texts []string) []string {
	all := words(strings.Join(texts, " "))
	return all[:min(len(all), maxStoredWords)]
}

// Query is a list of tsqueries that must all match.
type Query []string

// String returns the query as one tsquery.
func (q Query) String() string { return strings.Join(q, " & ") }

// Search returns a query that matches if each of the text's words is the start of
// a stored word. Blank text gives an empty query.
func Search(text string) (Query, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	prefixes := words(text)
	if len(prefixes) == 0 || len(prefixes) > maxQueryTerms {
		return nil, fmt.Errorf("must have 1 to %d words of letters or digits", maxQueryTerms)
	}

	var query Query
	for _, prefix := range prefixes {
		query = append(query, prefix+":*")
	}
	return query, nil
}

// Selector returns a query that matches the same labels as a kubectl label selector.
func Selector(selector string) (Query, error) {
	requirements, err := labels.ParseToRequirements(selector)
	if err != nil {
		return nil, errors.New("must be a label selector, with =, !=, in, notin, a key or !key")
	}

	var query Query
	termCount := 0
	for _, requirement := range requirements {
		alternatives := labelAlternatives(requirement)
		termCount += len(alternatives)
		if termCount > maxQueryTerms {
			return nil, fmt.Errorf("may have at most %d values", maxQueryTerms)
		}

		anyOf := "(" + strings.Join(alternatives, " | ") + ")"
		switch requirement.Operator() {
		case selection.GreaterThan, selection.LessThan:
			return nil, errors.New("cannot compare with < or >: use in (a,b)")
		case selection.NotEquals, selection.NotIn, selection.DoesNotExist:
			query = append(query, "!"+anyOf)
		default:
			query = append(query, anyOf)
		}
	}
	return query, nil
}

// labelAlternatives returns a term for each value that a requirement names, or
// the term of its key if it names none.
func labelAlternatives(requirement labels.Requirement) []string {
	values := requirement.ValuesUnsorted()
	if len(values) == 0 {
		return []string{labelTerm(requirement.Key())}
	}
	var terms []string
	for _, value := range values {
		terms = append(terms, labelTerm(requirement.Key()+"="+value))
	}
	return terms
}

// words splits text into lower-case runs of letters and digits.
func words(text string) []string {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	all := strings.FieldsFunc(strings.ToLower(text), isSeparator)
	for i, word := range all {
		if len(word) > maxWordLetters {
			letters := []rune(word)
			all[i] = string(letters[:min(len(letters), maxWordLetters)])
		}
	}
	return all
}

// quoteEscaper escapes what is special inside a quoted term.
var quoteEscaper = strings.NewReplacer(`'`, `''`, `\`, `\\`)

// labelTerm returns the quoted term for "key" or "key=value". It starts with "=",
// so that a search for a word never matches a label.
func labelTerm(label string) string {
	return "'=" + quoteEscaper.Replace(storable.Key(label)) + "'"
}

// Package storable changes values just enough for Postgres to take them.
//
// It keeps control characters and spacing, because the archive holds events as
// they were published; making text safe to show is the reader's job.
package storable

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	maxText = 32 << 10
	// maxKey lets four keys share an index entry, which holds 2,704 bytes.
	maxKey      = 512
	replacement = string(utf8.RuneError)
)

// Text replaces NUL and invalid UTF-8, and cuts at 32 KiB.
func Text(s string) string {
	return text.Cut(strings.ReplaceAll(strings.ToValidUTF8(s, replacement), "\x00", replacement), maxText)
}

// Key is Text for a value that is indexed. One that must change ends in a hash
// of the original, so that different keys stay different.
func Key(s string) string {
	clean := Text(s)
	if clean == s && len(s) <= maxKey {
		return s
	}
	sum := sha256.Sum256([]byte(s))
	suffix := hex.EncodeToString(sum[:8])
	return text.Cut(clean, maxKey-len(suffix)) + suffix
}

// Time brings t into the years 1 to 9999 in UTC. Postgres takes more, but the
// API could not write them in RFC 3339.
func Time(t time.Time) time.Time {
	switch t = t.UTC(); {
	case t.Year() < 1:
		return time.Time{}
	case t.Year() > 9999:
		return time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
	}
	return t
}

// JSON applies Text to every string of a document, keys included, and replaces
// lone surrogates. Numbers keep all their digits.
func JSON(doc []byte) ([]byte, error) {
	if len(doc) <= maxText && utf8.Valid(doc) && !bytes.Contains(doc, []byte(`\u`)) {
		return doc, nil
	}
	// Only a parser can tell the escape \u0000 from an escaped backslash before "u0000".
	decoder := json.NewDecoder(bytes.NewReader(doc))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	return json.Marshal(cleanTree(tree))
}

func cleanTree(node any) any {
	switch node := node.(type) {
	case string:
		return Text(node)
	case []any:
		for i, item := range node {
			node[i] = cleanTree(item)
		}
	case map[string]any:
		clean := make(map[string]any, len(node))
		for key, value := range node {
			clean[Text(key)] = cleanTree(value)
		}
		return clean
	}
	return node
}

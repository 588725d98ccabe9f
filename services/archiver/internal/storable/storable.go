// Package storable changes values just enough for Postgres to accept them. Postgres
// refuses NUL and invalid UTF-8 in text, and limits the size of an index entry.
//
// Control characters and spacing are kept, because the archive holds events as
// they were published. Making text safe to show is the reader's job.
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
	maxTextBytes = 32 << 10
	// maxKeyBytes lets four keys share an index entry, which holds 2,704 bytes.
	maxKeyBytes = 512
	// keyHashBytes is how much of its hash is appended to a key that had to change.
	keyHashBytes = 8
	// replacement stands in for each character that Postgres would refuse.
	replacement = string(utf8.RuneError)
)

// Text replaces NUL and invalid UTF-8, and cuts at 32 KiB.
func Text(s string) string {
	if !utf8.ValidString(s) { // This check is many times faster than the repair.
		s = strings.ToValidUTF8(s, replacement)
	}
	s = strings.ReplaceAll(s, "\x00", replacement)
	return text.Cut(s, maxTextBytes)
}

// Key is Text for a value that is indexed. A key that has to change gets a hash
// of the original as its suffix, so that different keys stay different.
func Key(s string) string {
	clean := Text(s)
	if clean == s && len(s) <= maxKeyBytes {
		return s
	}
	hash := sha256.Sum256([]byte(s))
	suffix := hex.EncodeToString(hash[:keyHashBytes])
	return text.Cut(clean, maxKeyBytes-len(suffix)) + suffix
}

// Time clamps t to the years 1 to 9999 in UTC. Postgres accepts more, but the API
// could not write them in RFC 3339.
func Time(t time.Time) time.Time {
	t = t.UTC()
	switch {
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
	// NUL and surrogates can only be written as \u escapes, so most documents
	// are known to be fine without parsing them.
	if len(doc) <= maxTextBytes && utf8.Valid(doc) && !bytes.Contains(doc, []byte(`\u`)) {
		return doc, nil
	}

	// Only a parser can tell the escape \u0000 from an escaped backslash before "u0000".
	decoder := json.NewDecoder(bytes.NewReader(doc))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(cleanStrings(value))
}

// cleanStrings applies Text to every string in a decoded JSON value.
func cleanStrings(value any) any {
	switch value := value.(type) {
	case string:
		return Text(value)
	case []any:
		for i, item := range value {
			value[i] = cleanStrings(item)
		}
		return value
	case map[string]any:
		clean := make(map[string]any, len(value))
		for key, item := range value {
			clean[Text(key)] = cleanStrings(item)
		}
		return clean
	default:
		return value
	}
}

package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// jsonReader reads JSON documents that follow one another, or that are in arrays.
type jsonReader struct {
	in      *lineReader
	decoder *json.Decoder
	found   func(Item)

	// startLine is where the present document starts.
	startLine int
	// isCompact says that the document's first key is on that line too.
	isCompact bool
}

// readJSON reads until the file ends. Its error has the line at fault.
func readJSON(in *lineReader, found func(Item)) error {
	// The decoder would scan a run of blank lines again for each one that it reads.
	in.dropBlankLines = true
	r := &jsonReader{in: in, decoder: json.NewDecoder(in), found: found}

	openArrays := 0
	for {
		token, err := r.decoder.Token()
		if errors.Is(err, io.EOF) && openArrays == 0 {
			return nil
		}
		r.isCompact = false
		if err != nil {
			return r.explain(err)
		}
		r.startLine = r.lineOfLastToken()

		switch token {
		case json.Delim('['):
			openArrays++
		case json.Delim(']'):
			openArrays--
		case json.Delim('{'):
			err = r.readDocument()
		default:
			err = atLine(r.startLine, errNotAnObject)
		}
		if err != nil {
			return err
		}
	}
}

func (r *jsonReader) lineOfLastToken() int { return r.in.lineAt(r.decoder.InputOffset() - 1) }

// readDocument reads what follows an opening brace, up to the closing one.
func (r *jsonReader) readDocument() error {
	doc := newDocument(r.startLine)
	for {
		token, err := r.decoder.Token()
		if err != nil {
			return r.explain(err)
		}
		key, isKey := token.(string)
		if !isKey {
			r.in.startObject()
			return doc.finish(r.found)
		}
		if len(doc.fields) == 0 {
			r.isCompact = r.lineOfLastToken() == r.startLine
		}

		if key == itemsKey {
			err = r.readItems(doc)
		} else {
			err = r.readField(doc, key)
		}
		if err != nil {
			return err
		}
	}
}

func (r *jsonReader) readField(doc *document, key string) error {
	var text json.RawMessage
	err := r.decoder.Decode(&text)
	if err != nil {
		return r.explain(err)
	}
	doc.fields[key], err = decodeJSON(text)
	return atLine(doc.line, err)
}

// readItems reads the value of the key "items". Only an array is of any use there.
func (r *jsonReader) readItems(doc *document) error {
	doc.fields[itemsKey] = nil
	token, err := r.decoder.Token()
	switch {
	case err != nil:
		return r.explain(err)
	case token == json.Delim('['):
		return r.readMembers(doc)
	case token == json.Delim('{'):
		return r.skipObject()
	default:
		return nil
	}
}

func (r *jsonReader) readMembers(doc *document) error {
	if doc.memberCount > 0 {
		// Each member restarts the limits, so the keys between several such arrays could fill the memory.
		return atLine(r.lineOfLastToken(), errors.New(`expected "items" only once in a list`))
	}
	for r.decoder.More() {
		var text json.RawMessage
		if err := r.decoder.Decode(&text); err != nil {
			return r.explain(err)
		}
		line := r.in.lineAt(r.decoder.InputOffset() - int64(len(text)))
		if err := doc.addMember(line, text); err != nil {
			return err
		}
		r.in.startObject()
	}
	return r.readClosingDelimiter()
}

// skipObject passes over what follows an opening brace, up to the closing one.
func (r *jsonReader) skipObject() error {
	for r.decoder.More() {
		if _, err := r.decoder.Token(); err != nil {
			return r.explain(err)
		}
		if err := r.decoder.Decode(new(json.RawMessage)); err != nil {
			return r.explain(err)
		}
	}
	return r.readClosingDelimiter()
}

func (r *jsonReader) readClosingDelimiter() error {
	if _, err := r.decoder.Token(); err != nil {
		return r.explain(err)
	}
	return nil
}

// explain turns the decoder's error into one for the user, with the line at fault.
func (r *jsonReader) explain(decodeErr error) error {
	if errors.Is(decodeErr, io.EOF) || errors.Is(decodeErr, io.ErrUnexpectedEOF) {
		lastLine := r.in.lineAt(r.in.bytesReturned - 2) // The very last byte may be a newline.
		return atLine(lastLine, fmt.Errorf("expected the rest of the object that starts on line %d, "+
			"but the file is cut off", r.startLine))
	}
	offset := r.decoder.InputOffset()
	if _, isSyntaxError := errors.AsType[*json.SyntaxError](decodeErr); !isSyntaxError {
		return atLine(r.in.lineAt(offset), decodeErr)
	}

	// The decoder has stopped before the faulty value, and still has it in its buffer. The offset
	// in its error leaves out what it has read as tokens. Parsing the value alone gives an exact one.
	unread, _ := io.ReadAll(r.decoder.Buffered())
	exact, isInValue := errors.AsType[*json.SyntaxError](json.Unmarshal(unread, new(json.RawMessage)))
	if isInValue && exact.Error() == decodeErr.Error() {
		offset += exact.Offset - 1
	}
	errorLine := r.in.lineAt(offset)

	// In a file with one object on each line, a line that is cut short is noticed only on the next.
	if r.isCompact && errorLine == r.startLine+1 {
		errorLine = r.startLine
	}
	return atLine(errorLine, fmt.Errorf("expected JSON: %w", decodeErr))
}

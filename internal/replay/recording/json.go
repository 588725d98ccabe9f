package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const jsonWhitespace = " \t\r\n"

// readJSON reads JSON documents, one after another, until the file ends. If it fails, it
// also returns the line at fault.
func readJSON(in *lineReader, found func(Item)) (errorLine int, err error) {
	decoder := json.NewDecoder(in)
	for {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return 0, nil
		}
		if err != nil {
			return explainJSONError(in, decoder, err)
		}

		startLine := in.lineAt(decoder.InputOffset() - int64(len(document)))
		if err := findItemsInJSON(document, found); err != nil {
			return startLine, err
		}
	}
}

// explainJSONError returns the line at which decoder failed, and an error for the user.
func explainJSONError(in *lineReader, decoder *json.Decoder, decodeErr error) (errorLine int, err error) {
	// The decoder has stopped before the faulty document, and still has it in its buffer.
	unread, _ := io.ReadAll(decoder.Buffered())
	unreadOffset := decoder.InputOffset()
	leadingSpace := len(unread) - len(bytes.TrimLeft(unread, jsonWhitespace))
	startLine := in.lineAt(unreadOffset + int64(leadingSpace))

	if errors.Is(decodeErr, io.ErrUnexpectedEOF) {
		lastLine := in.lineAt(in.bytesReturned - 2) // The very last byte may be a newline.
		return lastLine, fmt.Errorf("expected the rest of the object that starts on line %d, "+
			"but the file is cut off", startLine)
	}
	if _, isSyntaxError := errors.AsType[*json.SyntaxError](decodeErr); !isSyntaxError {
		return startLine, decodeErr
	}

	// The offset in the decoder's error leaves out the whitespace that it has skipped between
	// documents. Parsing this document alone gives an exact one.
	syntaxErr, isSyntaxError := errors.AsType[*json.SyntaxError](json.Unmarshal(unread, new(any)))
	if !isSyntaxError {
		return startLine, decodeErr
	}
	errorLine = in.lineAt(unreadOffset + syntaxErr.Offset - 1)

	// In a file with one object on each line, a line that is cut short is noticed only on the
	// next line. Such an object starts with `{"`, where an indented one has a newline.
	isCompact := bytes.HasPrefix(bytes.TrimSpace(unread), []byte(`{"`))
	if isCompact && errorLine == startLine+1 {
		errorLine = startLine
	}
	return errorLine, fmt.Errorf("expected JSON: %w", syntaxErr)
}

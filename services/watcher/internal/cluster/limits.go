package cluster

// This file bounds what is read of the API server's answers. It does so in the transport, so that client-go's own
// clients are bounded too. Package partial bounds the objects inside an answer in protobuf.

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/taskwire/taskwire/services/watcher/internal/partial"
)

// maxAnswerBytes bounds any answer but a watch's: a page of a list, an owner, or a discovery document.
const maxAnswerBytes = 64 << 20

// IsTooLarge reports whether an answer, or one change of a watch, had more bytes than the watcher reads. It goes by
// the text, because that is all that a watch's event of type Error keeps of its cause.
func IsTooLarge(err error) bool {
	return err != nil && strings.Contains(err.Error(), partial.ErrTooLarge.Error())
}

// limitingTransport makes the reading of an answer fail once it has gone past its limit.
type limitingTransport struct{ next http.RoundTripper }

func limitAnswers(next http.RoundTripper) http.RoundTripper { return limitingTransport{next} }

func (t limitingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}

	isWatch := response.StatusCode == http.StatusOK && request.URL.Query().Get("watch") == "true"
	isProtobuf := strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf)
	switch {
	case !isWatch:
		response.Body = &limitedBody{ReadCloser: response.Body, limit: maxAnswerBytes}
	case !isProtobuf:
		// A watch in JSON has one line for each change. In protobuf, the decoders check each change's length.
		response.Body = &limitedBody{ReadCloser: response.Body, limit: partial.MaxObjectBytes, perLine: true}
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport underneath, to close its idle connections.
func (t limitingTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// limitedBody fails once the body, or with perLine one line of it, has more than limit bytes.
type limitedBody struct {
	io.ReadCloser
	limit   int
	perLine bool
	count   int
}

func (b *limitedBody) Read(buf []byte) (int, error) {
	if b.count > b.limit {
		return 0, fmt.Errorf("%w: over %d MiB", partial.ErrTooLarge, b.limit>>20)
	}

	// Read at most one byte past the limit, so that the end of an oversized answer is never reached.
	n, err := b.ReadCloser.Read(buf[:min(len(buf), b.limit+1-b.count)])
	b.count += n
	if b.perLine {
		if newline := bytes.LastIndexByte(buf[:n], '\n'); newline >= 0 {
			b.count = n - newline - 1
		}
	}
	return n, err
}

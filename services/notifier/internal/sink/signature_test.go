package sink

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"testing"
	"time"
)

// wantSignature computes a signature without the code under test.
func wantSignature(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// checkRecent checks that a Unix timestamp in the given unit is about the present.
func checkRecent(t *testing.T, timestamp string, unit time.Duration) {
	t.Helper()
	count, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil || time.Since(time.Unix(0, count*int64(unit))).Abs() > time.Minute {
		t.Errorf("the timestamp %q is not the present in units of %s", timestamp, unit)
	}
}

func TestAWebhookSendsTheStoredBodySignedWithEveryKey(t *testing.T) {
	const newSecret = "another-s3cret-of-24-bytes"
	service := newFakeService(t)
	settings := settingsFor("webhook", service)
	settings.Secret.Plain = webhookSecret(testSecret) + " " + webhookSecret(newSecret)
	msg := openedMessage()
	msg.Body = []byte(`{"as": "stored"}`)
	mustSend(t, mustBuild(t, settings), msg)

	req := service.lastRequest(t)
	timestamp := req.Header.Get("Webhook-Timestamp")
	checkRecent(t, timestamp, time.Second)
	if req.body != string(msg.Body) {
		t.Errorf("the body is %s, want %s", req.body, msg.Body)
	}
	signed := "event-1." + timestamp + "." + req.body
	want := "v1," + wantSignature(testSecret, signed) + " v1," + wantSignature(newSecret, signed)
	if got := req.Header.Get("Webhook-Signature"); got != want {
		t.Errorf("the signature is %q, want %q", got, want)
	}
}

func TestFeishuIsSignedInTheBody(t *testing.T) {
	target, service := startSink(t, "feishu")
	mustSend(t, target, openedMessage())

	var body struct{ Timestamp, Sign string }
	if err := json.Unmarshal([]byte(service.lastRequest(t).body), &body); err != nil {
		t.Fatal(err)
	}
	checkRecent(t, body.Timestamp, time.Second)
	if want := wantSignature(body.Timestamp+"\n"+testSecret, ""); body.Sign != want {
		t.Errorf("the signature is %q, want %q", body.Sign, want)
	}
}

func TestDingTalkIsSignedInTheQuery(t *testing.T) {
	target, service := startSink(t, "dingtalk")
	mustSend(t, target, openedMessage())

	query := service.lastRequest(t).URL.Query()
	checkRecent(t, query.Get("timestamp"), time.Millisecond)
	if want := wantSignature(testSecret, query.Get("timestamp")+"\n"+testSecret); query.Get("sign") != want {
		t.Errorf("the signature is %q, want %q", query.Get("sign"), want)
	}
}

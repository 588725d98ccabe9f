package alerts

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"strings"
	"time"
	"unicode/utf16"
)

// The credentials that the fake services expect.
const (
	signingSecret = secretMark + "-for-signing-of-24-bytes"
	token         = secretMark + "-token"
)

// contract is what a hosted service documents about its API.
type contract struct {
	// rateLimits gives the number of calls that are allowed in a period of each length.
	rateLimits map[time.Duration]int
	// accepts reports whether a request is well formed, authorized and within the size limits.
	accepts func(request) bool

	// The service's way of saying each of three things.
	success  reply
	tryLater reply
	refusal  reply
}

// reply is an HTTP response.
type reply struct {
	status int
	body   string
}

// contracts has the services that a fakeService can stand in for. Most are named for their type of sink. Mattermost
// and Google Chat are reached through a webhook's template, and "signed" is a webhook with a secret.
var contracts = map[string]contract{
	"slack": {
		rateLimits: map[time.Duration]int{time.Second: 1},
		accepts:    slackAccepts,
		success:    reply{status: 200, body: "ok"},
		tryLater:   reply{status: 429, body: "rate_limited"},
		refusal:    reply{status: 410, body: "channel_is_archived"},
	},
	"slack-bot": {
		rateLimits: map[time.Duration]int{time.Second: 1},
		accepts:    slackBotAccepts,
		success:    reply{status: 200, body: `{"ok":true,"ts":"1700.42"}`},
		tryLater:   reply{status: 200, body: `{"ok":false,"error":"ratelimited"}`},
		refusal:    reply{status: 200, body: `{"ok":false,"error":"channel_not_found"}`},
	},
	"teams": {
		rateLimits: map[time.Duration]int{time.Second: 4, 5 * time.Minute: 25},
		accepts:    teamsAccepts,
		success:    reply{status: 202},
		tryLater:   reply{status: 429},
		refusal:    reply{status: 400},
	},
	"discord": {
		rateLimits: map[time.Duration]int{2 * time.Second: 5, time.Minute: 30},
		accepts:    discordAccepts,
		success:    reply{status: 200, body: "{}"},
		tryLater:   reply{status: 429, body: `{"retry_after":0.3}`},
		refusal:    reply{status: 404, body: `{"code":10015}`},
	},
	"telegram": {
		rateLimits: map[time.Duration]int{time.Second: 1, time.Minute: 20},
		accepts:    telegramAccepts,
		success:    reply{status: 200, body: `{"ok":true}`},
		tryLater:   reply{status: 429, body: `{"ok":false,"parameters":{"retry_after":1}}`},
		refusal:    reply{status: 400, body: `{"ok":false,"description":"chat not found for ` + token + `"}`},
	},
	"feishu": {
		rateLimits: map[time.Duration]int{time.Second: 5, time.Minute: 100},
		accepts:    feishuAccepts,
		success:    reply{status: 200, body: `{"code":0}`},
		tryLater:   reply{status: 200, body: `{"code":11232}`},
		refusal:    reply{status: 200, body: `{"code":19024}`},
	},
	"dingtalk": {
		rateLimits: map[time.Duration]int{time.Minute: 20},
		accepts:    dingTalkAccepts,
		success:    reply{status: 200, body: `{"errcode":0}`},
		tryLater:   reply{status: 200, body: `{"errcode":-1}`},
		refusal:    reply{status: 200, body: `{"errcode":310000}`},
	},
	"pagerduty": {
		rateLimits: map[time.Duration]int{time.Minute: 120},
		accepts:    pagerDutyAccepts,
		success:    reply{status: 202, body: "{}"},
		tryLater:   reply{status: 429},
		refusal:    reply{status: 400, body: `{"status":"invalid event"}`},
	},
	"mattermost": {
		accepts:  func(req request) bool { return utf16Len(req.field("text")) <= 16_383 },
		success:  reply{status: 200, body: "ok"},
		tryLater: reply{status: 503},
		refusal:  reply{status: 400},
	},
	"google-chat": {
		rateLimits: map[time.Duration]int{time.Second: 1},
		accepts:    func(req request) bool { return len(req.body) <= 32_000 },
		success:    reply{status: 200, body: "{}"},
		tryLater:   reply{status: 429},
		refusal:    reply{status: 400},
	},
	"signed": {
		accepts:  signedWebhookAccepts,
		success:  reply{status: 204},
		tryLater: reply{status: 503},
		refusal:  reply{status: 410},
	},
	"webhook": {
		accepts:  func(request) bool { return true },
		success:  reply{status: 200},
		tryLater: reply{status: 503},
		refusal:  reply{status: 400, body: "no such hook: " + secretPath},
	},
}

func slackAccepts(req request) bool {
	length := utf16Len(req.field("blocks.0.text.text"))
	return length > 0 && length <= 3000 && len(req.body) < 13_000
}

func slackBotAccepts(req request) bool {
	authorized := req.Header.Get("Authorization") == "Bearer "+token
	return slackAccepts(req) && authorized && req.field("channel") != ""
}

func teamsAccepts(req request) bool {
	utf16Bytes := 2 * utf16Len(req.body)
	return utf16Bytes <= 28_000 && req.field("attachments.0.content.type") == "AdaptiveCard"
}

func discordAccepts(req request) bool {
	return utf16Len(req.field("content")) <= 2000 &&
		req.URL.Query().Get("wait") == "true" &&
		req.field("allowed_mentions.parse") == "[]"
}

// telegramMarkup matches the tags and entities that Telegram allows.
var telegramMarkup = regexp.MustCompile(`</?(b|pre|a)( href="[^"]*")?>|&(amp|lt|gt);`)

func telegramAccepts(req request) bool {
	text := telegramMarkup.ReplaceAllString(req.field("text"), "")
	isEscaped := !strings.ContainsAny(text, "<>&")
	authorized := strings.HasSuffix(req.URL.Path, "/bot"+token+"/sendMessage")
	return utf16Len(text) <= 4096 && isEscaped && authorized
}

func feishuAccepts(req request) bool {
	signature := sign(req.field("timestamp")+"\n"+signingSecret, "")
	return len(req.body) <= 20_000 && req.field("sign") == signature
}

func dingTalkAccepts(req request) bool {
	query := req.URL.Query()
	signature := sign(signingSecret, query.Get("timestamp")+"\n"+signingSecret)
	return len(req.body) <= 20_000 && query.Get("sign") == signature && query.Has("access_token")
}

func pagerDutyAccepts(req request) bool {
	return len(req.body) <= 512_000 &&
		utf16Len(req.field("payload.summary")) <= 1024 &&
		len(req.field("dedup_key")) <= 255 &&
		req.field("routing_key") == token
}

// signedWebhookAccepts checks a request as the Standard Webhooks specification says.
func signedWebhookAccepts(req request) bool {
	id := req.Header.Get("Webhook-Id")
	signature := sign(signingSecret, id+"."+req.Header.Get("Webhook-Timestamp")+"."+req.body)
	return !strings.Contains(id, ".") && req.Header.Get("Webhook-Signature") == "v1,"+signature
}

// utf16Len is the length of a text as most chats count it.
func utf16Len(text string) int {
	return len(utf16.Encode([]rune(text)))
}

// sign returns the HMAC-SHA256 of a message, in base64.
func sign(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

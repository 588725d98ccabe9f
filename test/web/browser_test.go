package web

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
)

const enterKeyCode = 13

// browser is one tab of a headless Chromium, which a test operates by keyboard alone.
// The page loads its data after it opens, so the methods wait for the elements that they need.
type browser struct {
	*devTools
}

// openBrowser opens a blank tab. When the test ends, it fails if the page has reported an error
// or has requested anything from outside the origins, each of which may end in a base path.
func openBrowser(t *testing.T, origins ...string) *browser {
	t.Helper()
	b := &browser{devTools: startChromium(t)}
	t.Cleanup(func() {
		for _, pageError := range b.pageErrors {
			t.Errorf("the page reported an error: %s", pageError)
		}
		for _, url := range b.requestedURLs {
			isUnder := func(origin string) bool { return strings.HasPrefix(url, origin+"/") }
			if !slices.ContainsFunc(origins, isUnder) && !strings.HasPrefix(url, "data:") {
				t.Errorf("the page asked for %s", url)
			}
		}
	})
	b.openTab()
	return b
}

// open loads a URL, as if it were typed into the address bar.
func (b *browser) open(url string) {
	b.t.Helper()
	b.mustCall("Page.navigate", object{"url": url}, nil)
}

// eval returns the value of a JavaScript expression, as a string.
func (b *browser) eval(expression string) (string, error) {
	b.t.Helper()
	var answer struct {
		Result           struct{ Value, Description string }
		ExceptionDetails *struct{}
	}
	err := b.call("Runtime.evaluate", object{"expression": "String(" + expression + ")"}, &answer)
	if answer.ExceptionDetails != nil {
		err = errors.New(answer.Result.Description)
	}
	return answer.Result.Value, err
}

// waitUntil waits until a JavaScript expression is true. If it never is, the failure quotes the page.
func (b *browser) waitUntil(expression string) {
	b.t.Helper()
	testenv.Eventually(b.t, expression, func() error {
		value, err := b.eval(expression)
		if err == nil && value == "true" {
			return nil
		}
		page, _ := b.eval("location.href + '\\n' + document.body.innerText")
		return errors.Join(err, fmt.Errorf("it is %q at %.3000s", value, page))
	})
}

// waitForText waits until some element that matches a CSS selector shows a text.
func (b *browser) waitForText(selector, text string) {
	b.t.Helper()
	b.waitUntil(elementWithText(selector, text) + " !== undefined")
}

// waitForCount waits until exactly count elements match a CSS selector.
func (b *browser) waitForCount(selector string, count int) {
	b.t.Helper()
	b.waitUntil(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, count))
}

// focus moves the focus to an element, which works only if the keyboard can reach it.
func (b *browser) focus(selector, text string) {
	b.t.Helper()
	const tryFocus = "(element) => { element.focus(); return document.activeElement === element; }"
	b.waitUntil(fmt.Sprintf("(%s)(%s)", tryFocus, elementWithText(selector, text)))
}

// activate follows a link or presses a button, by giving it the focus and pressing Enter.
func (b *browser) activate(selector, text string) {
	b.t.Helper()
	b.focus(selector, text)
	b.pressEnter()
}

// submitText types into a field and presses Enter.
func (b *browser) submitText(selector, text string) {
	b.t.Helper()
	b.focus(selector, "")
	b.mustCall("Input.insertText", object{"text": text}, nil)
	b.pressEnter()
}

func (b *browser) pressEnter() {
	b.t.Helper()
	keyDown := object{"type": "keyDown", "key": "Enter", "windowsVirtualKeyCode": enterKeyCode, "text": "\r"}
	keyUp := object{"type": "keyUp", "key": "Enter", "windowsVirtualKeyCode": enterKeyCode}
	b.mustCall("Input.dispatchKeyEvent", keyDown, nil)
	b.mustCall("Input.dispatchKeyEvent", keyUp, nil)
}

// setSystemTheme makes the page believe that the operating system's theme is "light" or "dark".
func (b *browser) setSystemTheme(theme string) {
	b.t.Helper()
	feature := object{"name": "prefers-color-scheme", "value": theme}
	b.mustCall("Emulation.setEmulatedMedia", object{"features": []object{feature}}, nil)
}

// elementWithText returns a JavaScript expression for the first element that matches a CSS
// selector and shows a text.
func elementWithText(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find((e) => e.innerText.includes(%q))", selector, text)
}

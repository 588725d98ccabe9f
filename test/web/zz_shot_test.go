package web

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestZZUsageShots(t *testing.T) {
	p := filepath.Join(t.TempDir(), "p.yaml")
	os.WriteFile(p, []byte("currency: USD\ngpuHour: {H100-80GB: 4}\ncpuHour: 0.03"), 0o600)
	os.MkdirAll("/tmp/out/shots", 0o755)
	shoot := func(b *browser, name, url string, w int, theme string) {
		b.setSystemTheme(theme)
		b.mustCall("Emulation.setDeviceMetricsOverride", object{"width": w, "height": 900, "deviceScaleFactor": 1, "mobile": w < 500}, nil)
		b.open(url)
		time.Sleep(300 * time.Millisecond)
		b.waitForText("[aria-label='Lost to failures']", "Node lost")
		var r struct{ Data string }
		b.mustCall("Page.captureScreenshot", object{"captureBeyondViewport": true}, &r)
		d, _ := base64.StdEncoding.DecodeString(r.Data)
		os.WriteFile("/tmp/out/shots/usage-"+name+".png", d, 0o644)
		t.Log(b.eval("document.documentElement.scrollWidth"))
	}
	t.Run("demo", func(t *testing.T) {
		b, o := openPage(t, "--demo")
		shoot(b, "desktop-light", o+"/usage?by=namespace,model", 1280, "light")
		shoot(b, "phone-dark", o+"/usage?by=namespace,model&since=2026-12-20&until=2027-01-01", 390, "dark")
		shoot(b, "by-task", o+"/usage?by=task", 1280, "light")
	})
	t.Run("unpriced", func(t *testing.T) {
		b, o := openPage(t, "--demo", "--prices", p)
		shoot(b, "desktop-dark", o+"/usage?by=model", 1280, "dark")
		shoot(b, "phone-light", o+"/usage?by=label:team,model", 390, "light")
	})
}

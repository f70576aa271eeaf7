// Package browsertest runs Chromium for the tests of the console.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/skidway/skidway/component/testkit"
)

// Start returns the context of a browser that runs until the test ends.
func Start(t *testing.T) context.Context {
	path, err := exec.LookPath("chromium")
	if err != nil {
		testkit.Missing(t, "apt-get install chromium")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.WindowSize(1280, 1000),
		chromedp.WSURLReadTimeout(testkit.Patience), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	testkit.Must(t, chromedp.Do(browser))
	return browser
}

// Text returns the text of each element that selector finds in a tab, with | between them.
func Text(tab context.Context, t testing.TB, selector string) string {
	t.Helper()
	text, err := chromedp.Run(tab, chromedp.Evaluate[string](fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => e.textContent).join('|')", selector)))
	testkit.Must(t, err)
	return text
}

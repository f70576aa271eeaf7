package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/test/browsertest"
)

func TestTheConsoleShowsWhatOpenSearchRefuses(t *testing.T) {
	tab, server, in := browsertest.Start(t), startOpenSearch(t), testkit.FreeAddress(t)
	server.call("PUT /strict", `{"mappings":{"properties":{"status":{"type":"long"}}}}`)
	s := newSite(t, `inputs.in = { type = "http", address = "`+in+`" }
		outputs.search = { type = "opensearch", address = "`+server.url+`", index = "strict" }
		routes.main.path = "in => search"`)
	awaitRunning(t, s.start())
	console := testkit.StartCmd(t, s.command("console", "site.toml"))
	awaitLog(t, console, "Ctrl-C")
	await := func(selector, text string) {
		t.Helper()
		testkit.Eventually(t, text+" in "+selector, func() bool { return strings.Contains(browsertest.Text(tab, t, selector), text) })
	}

	post(t, in, `{"status":200}`+"\n"+strings.Repeat(`{"status":"teapot"}`+"\n", 9))
	testkit.Must(t, chromedp.Do(tab, chromedp.Navigate(regexp.MustCompile(`http://\S+`).FindString(console.Stderr.String()))))
	await(`[data-part="out search"]`, "delivered1waiting0")
	await(".part .dead", "dead letters9")
	testkit.Must(t, chromedp.Do(tab, chromedp.Click(chromedp.CSS(".part .dead"))))
	await(".causes", "failed to parse field [status] of type [long]")
	await("#journals .line", `deadsearchstatus "teapot"`)
	wantDocuments(server, "strict", 1)
}

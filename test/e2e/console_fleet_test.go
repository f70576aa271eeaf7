package e2e

import (
	"context"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/test/browsertest"
)

// A consolePage is a console in a real browser.
type consolePage struct {
	*testing.T
	tab         context.Context
	root, token string
}

// openConsole opens the address that a process prints.
func openConsole(tab context.Context, t *testing.T, p *testkit.Process) consolePage {
	awaitLog(t, p, "Ctrl-C")
	address := regexp.MustCompile(`(http://\S+)#token=(\w+)`).FindStringSubmatch(p.Stderr.String())
	page := consolePage{t, tab, address[1], address[2]}
	page.act(chromedp.Navigate(address[0]))
	return page
}

func (p consolePage) act(step chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.tab, testkit.Patience)
	defer cancel()
	testkit.Must(p, chromedp.Do(ctx, step))
}

func (p consolePage) click(selector string) {
	p.Helper()
	p.act(chromedp.Evaluate[chromedp.Void]("document.querySelector(`" + selector + "`).click()"))
}

// await waits until what selector finds has every text. With none, it must find nothing.
func (p consolePage) await(selector string, texts ...string) {
	p.Helper()
	var shown string
	defer func() {
		if p.Failed() {
			p.Logf("%s has: %s", selector, shown)
		}
	}()
	testkit.Eventually(p, strings.Join(texts, " and ")+" in "+selector, func() bool {
		var err error // a page that is loading has no answer
		shown, err = chromedp.Run(p.tab, chromedp.Evaluate[string]("[...document.querySelectorAll(`"+selector+"`)].map(e => e.textContent + '|').join('')"))
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return false
			}
		}
		return err == nil && (len(texts) > 0 || shown == "")
	})
}

func (p consolePage) statusOfCall(verb string) int {
	request, err := http.NewRequest(http.MethodPost, p.root+"api/"+verb, strings.NewReader("{}"))
	testkit.Must(p, err)
	request.Header.Set("Authorization", "Bearer "+p.token)
	response, err := http.DefaultClient.Do(request)
	testkit.Must(p, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestTheConsoleShowsAFleet(t *testing.T) {
	t.Parallel()
	tab, s := browsertest.Start(t), newFleetSite(t)
	s.setDown("indexer-2", true)
	s.run("indexer-2")
	s.send(3, func() string { return "<b>wanted</b>" })
	s.awaitWaiting("indexer-2", 3)
	s.run("indexer-1")
	s.operate("console", "--node", "nobody").want(t, 2, "no node `nobody`")
	tunnel, flags := nodetest.NewProxy(t, s.variable("OPERATORS")), s.fleetFlags("operator")
	flags[1] = "tls://" + tunnel.Address
	p := openConsole(tab, t, testkit.StartCmd(t, s.command(append([]string{"console"}, flags...)...)))
	p.await("#node", "5 of 5 reporting")
	p.await(".group h2", "collector|broker|indexer|watch|")
	p.await(".lines path", "|||")
	p.await(".finding.bad", "STUCK indexer-2: output siem: 3 waiting")
	p.await(`[data-part="node indexer-1"]`, "ok", "config "+s.process("indexer-1").Config)

	p.click(".finding.bad a")
	p.await("#journals .line", "waitingsiem", "<b>wanted</b>")
	p.await(`[href="#/pipelines"]`)
	p.act(chromedp.Evaluate[chromedp.Void]("location.hash = '#/journals?state=dead'"))
	p.await("#journals .empty", "Nothing found")
	p.click(".replay")
	p.await("#journals .notice.bad", "its fleet.allow lacks replay")
	p.click(`nav [href="#/overview"]`)
	p.await(".part.bad", "siem", "waiting3")
	for _, verb := range []string{"save", "pipelines", "nodes/indexer-2/save", "nodes/indexer-2/pipelines"} {
		if status := p.statusOfCall(verb); status != http.StatusNotFound {
			t.Errorf("%s gave %d", verb, status)
		}
	}
	p.act(chromedp.Navigate(p.root + "node.html?node=collector#/live/lines"))
	testkit.Eventually(t, "a live event", func() bool {
		s.send(1, func() string { return "live" })
		return strings.Contains(browsertest.Text(tab, t, "#live .line"), "live")
	})
	p.click(".back")
	p.await("#node", "reporting")
	p.click(`nav [href="#/journals"]`)
	p.await("#journals .line", "waitingindexer-2siem", "<b>wanted</b>")

	p.click(`nav [href="#/overview"]`)
	tunnel.Down()
	p.await("#banner", "The fleet broker does not answer.", "The figures are from")
	p.await(".finding")
	tunnel.Up()
	p.await("#banner .notice")

	s.processes["indexer-2"].Kill()
	p.await(".finding.bad", "GONE indexer-2")
	p.await(".part.silent", "indexer-2", "last backlog")
	p.click(`nav [href="#/journals"]`)
	p.await("#journals .notice.warn", "left out what is silent: indexer-2")
	p.click(`nav [href="#/audit"]`)
	p.click("#audit button")
	p.await("#audit .notice.bad", "at risk")
	p.await("#audit td", "they were waiting when the node fell silent")
	p.click(`nav [href="#/overview"]`)
	p.click(".part .dismiss")
	p.click("dialog .primary")
	p.await("#node", "4 of 4 reporting")
	p.await(".findings", "All is well")
}

func TestTheDemoIsWatchedThroughAStall(t *testing.T) {
	t.Parallel()
	tab, s := browsertest.Start(t), newSite(t, "")
	s.call("", "demo", "--watch", "site.log").want(t, 2, "takes no LOGFILE")
	cmd := s.command("demo", "--watch")
	keys, err := cmd.StdinPipe()
	testkit.Must(t, err)
	toggleBoth := func() {
		_, err := keys.Write([]byte("1\n2\n"))
		testkit.Must(t, err)
	}
	demo := testkit.StartCmd(t, cmd)
	p := openConsole(tab, t, demo)
	p.await(".part .name", "collector|broker-a|broker-b|indexer-1|indexer-2|fleet|")
	p.await(".findings", "All is well")
	toggleBoth()
	p.await(".finding.bad", "indexer-1: output store", "indexer-2: output store", "503")
	p.await(".finding .tag", "FULL")
	p.await(".finding:first-child", "collector is held because indexer-1's output store is down")
	toggleBoth()
	p.await(".findings", "All is well")

	dir := regexp.MustCompile(`unix://(\S+)/fleet.sock`).FindStringSubmatch(demo.Stderr.String())[1]
	demo.Signal(syscall.SIGINT)
	code := demo.Wait(t)
	if _, err := os.Stat(dir); code != 0 || !os.IsNotExist(err) {
		t.Errorf("exit code %d, and of its directory: %v", code, err)
	}
}

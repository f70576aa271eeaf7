package console

import (
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/nodes/nodetest"
	"github.com/skidway/skidway/test/browsertest"
)

const twoNodes = twoRules + `
[outputs.second]
type = "http"
address = "http://127.0.0.1:1"

[routes.second]
path = "app => second"

[nodes]
one.routes = ["main"]
two.routes = ["second"]
`

func TestConnectionsInChromium(t *testing.T) {
	browser := browsertest.Start(t)
	t.Run("the connection drops and comes back", func(t *testing.T) {
		s := newSite(t, twoRules).startNode()
		address := s.console.listener.Addr().String()
		tunnel := nodetest.NewProxy(t, address)
		p := openTab(browser, s, strings.Replace(s.console.URL(), address, tunnel.Address, 1))
		p.await(".findings", "All is well")
		p.visit("live")
		p.await("#live .line", "before", `{"message":"before"}`)
		tunnel.Down()
		p.await("#banner", "the console cannot be reached")
		p.await("#node", "unknown")
		tunnel.Up()
		p.await("#live .line", "after", `{"message":"after"}`)
		p.wantCount("#banner .notice", 0)
	})
	t.Run("unsaved rules outlive the console", func(t *testing.T) {
		p := openOverview(browser, newSite(t, twoRules).startNode())
		p.visit("pipelines")
		p.setEnv("mine")
		p.stopConsole()
		p.await("#banner", "the console cannot be reached")
		p.click(".save")
		p.await("#pipelines .notice.bad", "the console cannot be reached")
		p.startConsole(p.console.listener.Addr().(*net.TCPAddr).Port)
		p.await("#banner", "with its token")
		p.act(chromedp.Evaluate[chromedp.Void]("location.href = '" + p.console.URL() + "'"))
		p.await("#node", "up")
		p.visit("pipelines")
		p.save()
		wantText(t, p.read("node.toml"), `env = "mine"`)
	})
	t.Run("a wrong data directory is named and left empty", func(t *testing.T) {
		s := newSite(t, twoNodes)
		s.config.Node, s.config.DataDir = "one", t.TempDir()
		p := openTab(browser, s, s.startConsole(0).console.URL())
		p.await("#banner", "node one is not running in "+s.config.DataDir)
		p.visit("journals")
		p.await("#journals .notice.bad", "has no journal there")
		if made, _ := os.ReadDir(s.config.DataDir); len(made) > 0 || p.text(".tile") != "" {
			t.Errorf("it made %v, and shows %s", made, p.text(".tile"))
		}
	})
	t.Run("the console stays with its node", func(t *testing.T) {
		s := newSite(t, twoNodes)
		start := func(name string) {
			s.config.Node = name
			s.startNode().config.Node = ""
		}
		start("one")
		p := openOverview(browser, s.startConsole(0))
		s.stopNode()
		start("two")
		p.act(chromedp.Reload())
		p.await("#banner", "The node is not running.")
		wantText(t, p.text("#node"), "one", "stopped")
		wantText(t, p.text("#banner"), s.beside("node.data"))
		s.stopNode()
		start("one")
		p.await("#node", "oneup")
	})
	t.Run("a node that does not answer is not shown as well", func(t *testing.T) {
		s := newSite(t, twoRules)
		testkit.Must(t, os.MkdirAll(s.beside("node.data/control"), 0o700))
		t.Chdir(s.beside("node.data")) // a socket's path must be short
		silent, err := net.Listen("unix", filepath.Join("control", "+all.sock"))
		testkit.Must(t, err)
		defer silent.Close()
		p := openTab(browser, s, s.startConsole(0, func(c *Console) { c.statusTimeout = 100 * time.Millisecond }).console.URL())
		p.await("#banner", "The node does not answer.")
		p.await("#node", "unknown")
	})
}

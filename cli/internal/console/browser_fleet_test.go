package console

import (
	"context"
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/skidway/skidway/broker/fleet"
	"github.com/skidway/skidway/cli/internal/overview"
	"github.com/skidway/skidway/component/observe"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/test/browsertest"
)

// thousandCollectors send to one indexer. Every hundredth is silent.
func thousandCollectors() []fleet.Member {
	port := fleet.Port{Protocol: "zeromq", Host: "index", Port: "5555"}
	dials, listens := port, port
	dials.Sends, listens.Listens = true, true
	members := []fleet.Member{{Name: "<i>index</i>", Report: fleet.Report{Role: "indexer", Host: "index", Version: "1.0", Components: []fleet.Component{
		{Kind: "input", Name: "in", Rate: 990, Ports: []fleet.Port{listens}}, {Kind: "output", Name: "store", Rate: 990},
	}}}}
	for i := range 1000 {
		report := fleet.Report{Role: "collector", Host: fmt.Sprint("host", i), Version: fmt.Sprint("1.", i%2), Config: "0123abcd", Components: []fleet.Component{
			{Kind: "input", Name: "logs", Rate: 1}, {Kind: "output", Name: "out", Rate: 1, Ports: []fleet.Port{dials}, Balance: observe.Balance{Waiting: 2}},
		}}
		members = append(members, fleet.Member{Name: fmt.Sprint("web-", i), Silent: i%100 == 0, Report: report})
	}
	return members
}

func TestAThousandNodesInChromium(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	s, err := listen(0)
	testkit.Must(t, err)
	reply := fleetReply{Title: "large", Picture: newPicture(overview.New(thousandCollectors()))}
	go func() {
		_ = s.serve(t.Context(), "fleet.html", answer(func(context.Context, struct{}) (fleetReply, error) { return reply, nil }))
	}()
	p := openTab(browser, &site{T: t}, s.URL())
	p.await("#node", "991 of 1,001 reporting")
	p.await(".group h2", "collector|indexer")
	wantText(t, p.text(".tile"), "Received990/s", "Delivered990/s", "Waiting in journals2,000")
	wantText(t, p.text(".part.many"), "996 other nodes", "6 with problems", "2 versions", "config 0123abcd")
	wantText(t, p.text(`[data-part="node <i>index</i>"] .name`), "<i>index</i>")
	p.wantCount(".part.silent", 4)
	p.wantCount(".lines path", 5)
	p.wantCount(".finding", 5)
	p.act(chromedp.Focus(chromedp.CSS(".more")), chromedp.KeyEvent(kb.Enter))
	p.wantCount(".finding", 10)

	const fits = "document.documentElement.scrollWidth <= 390"
	p.act(chromedp.EmulateViewport(390, 800))
	p.expect(fits)
	p.act(chromedp.Focus(chromedp.CSS(".many a")), chromedp.KeyEvent(kb.Enter))
	p.await("#nodes .hint", "1,000 nodes")
	p.wantCount("#nodes td:first-child", 200)
	p.expect(fits)
	p.typeIn("[name=filter]", "gone web-9")
	p.await("#nodes .hint", "1 node,")
	p.act(chromedp.Focus(chromedp.CSS("#nodes .dismiss")), chromedp.KeyEvent(kb.Enter))
	p.await("dialog", "Is web-900 gone for good?It held 2 events")
	p.act(chromedp.KeyEvent(kb.Enter)) // Cancel has the focus
	p.wantCount("dialog", 0)
}

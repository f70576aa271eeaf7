package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/test/browsertest"
)

func TestJournalsInChromium(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	for name, test := range map[string]func(tab){
		"a replay takes the query in the box":    replayWhatIsTyped,
		"an alarm leads to the stuck events":     followAnAlarm,
		"dead letters are paged by reason":       pageByReason,
		"a long event is found by id and opened": openALongEvent,
		"refused events are not delivered ones":  countRefusals,
		"a narrow window shows events":           narrowTheWindow,
		"queries are kept over a reload":         reloadThePage,
		"a former dead letter is replayed once":  replayARefusedEvent,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, twoRules).edit("[outputs.store]\n", "[outputs.store]\njournal.retain = '1h'\n")
			test(openOverview(browser, s.startNode()))
		})
	}
}

func (s *site) awaitDrained() {
	s.Helper()
	testkit.Eventually(s, "an empty backlog", func() bool { return call[statusReply](s, "status", nil).Status.Outputs[0].Journal.Events == 0 })
}

func (p tab) replay(question, outcome string) {
	p.Helper()
	p.click(".replay")
	p.await(".notice.ask", question)
	p.click(".notice.ask .primary")
	p.await("#journals .notice", outcome)
	p.awaitDrained()
}

func replayWhatIsTyped(p tab) {
	p.send(`{"n":1}`, `{"n":2}`, `{"n":3}`)
	p.awaitDrained()
	p.visit("journals")
	p.await("#journals .hint", "3 events")
	p.click(".replay")
	p.await(".notice.ask", "Send 3 retained events")
	p.typeIn("#journals [name=query]", "n:2")
	p.wantCount(".notice.ask", 0)
	for range 3 {
		p.replay("Send 1 retained event of every output matching n:2 again", "Replayed 1 event.")
	}
	if stored := p.stored.String(); strings.Count(stored, `"n":2`) != 4 || strings.Count(stored, `"n":1`) != 1 {
		p.Errorf("the store has:\n%s", stored)
	}
}

func replayARefusedEvent(p tab) {
	p.answer.Store(http.StatusBadRequest)
	p.send(`{"unwanted":true}`, "{}") // a store that takes nothing counts as down
	p.awaitDrained()
	p.answer.Store(http.StatusOK)
	p.visit("journals")
	p.typeIn("#journals [name=query]", "unwanted:*")
	p.replay("Send 1 dead letter", "Replayed 1 event.")
	p.replay("Send 1 retained event", "Replayed 1 event.")
	if got := strings.Count(p.stored.String(), "unwanted"); got != 2 {
		p.Errorf("two replays sent %d copies", got)
	}
}

func followAnAlarm(p tab) {
	p.send(`{"message":"through"}`)
	p.awaitDrained()
	p.visit("journals")
	p.typeIn("#journals [name=query]", "through"+kb.Enter)
	p.await("#journals .line", "retainedstore")
	p.answer.Store(http.StatusServiceUnavailable)
	p.send(`{"message":"stuck"}`)
	p.visit("overview")
	p.await(".finding.bad", "STUCK output store")
	p.click(".finding.bad a")
	p.await("#journals .line", `waitingstoremessage "stuck"`)
	p.wantCount("#journals .line", 1)
}

func pageByReason(p tab) {
	p.answer.Store(http.StatusBadRequest)
	p.send(slices.Repeat([]string{`{"unwanted":true}`, "{}"}, maxFound+1)...)
	p.awaitDrained()
	p.visit("journals")
	p.choose("[name=state]", "dead")
	p.typeIn("[name=reason]", "no such reason"+kb.Enter)
	p.await("#journals .empty", "Nothing found")
	p.typeIn("[name=reason]", "bad request"+kb.Enter)
	p.await("#journals .hint", "Events 1 to 200")
	p.click(".next")
	p.await("#journals .hint", "Events 201 to 201")
	p.wantCount("#journals .line", 1)
	last := p.text("#journals .id")
	p.click(".cause")
	p.await("#journals .hint", "Events 1 to 200")
	if strings.Contains(p.text("#journals .id"), last) {
		p.Errorf("%s is on both pages", last)
	}
}

func openALongEvent(p tab) {
	p.send(fmt.Sprintf(`{"message":%q,"last":"the end"}`, strings.Repeat("x", 43000)), "{}")
	p.awaitDrained()
	p.visit("journals")
	p.await("#journals .hint", "2 events")
	p.typeIn("#journals [name=query]", p.text("#journals .line:first-child .id")+kb.Enter)
	p.await("#journals .hint", "1 event,")
	p.click(".whole")
	p.await("#journals .line", `last "the end"`)
}

func countRefusals(p tab) {
	p.answer.Store(http.StatusBadRequest)
	p.await(".tile:nth-child(2) b", "0/s")
	p.send(append(slices.Repeat([]string{`{"unwanted":true}`}, 9), "{}")...)
	p.await(".tile:nth-child(4) b", "9")
	p.await(`[data-part="out store"]`, "delivered1waiting0")
	total, own, _ := strings.Cut(p.text(`.tile:nth-child(2) b, [data-part="out store"] .rate`), "|")
	if total != own {
		p.Errorf("the node delivers %s, and its only output %s", total, own)
	}
}

func narrowTheWindow(p tab) {
	p.act(chromedp.EmulateViewport(390, 800))
	p.send(`{"message":"a line of ordinary length that has to be readable"}`)
	const fits = "document.documentElement.scrollWidth <= 390"
	p.expect(fits)
	for _, view := range []string{"journals", "live"} {
		p.visit(view)
		p.await("#"+view+" .line", "message", `{"message":"more"}`)
		p.expect(fits + ` && document.querySelector("#` + view + ` .event").clientWidth > 300`)
	}
	p.visit("pipelines")
	p.click(".rule .heading")
	p.expect(fits)
}

func reloadThePage(p tab) {
	p.send(`{"n":1}`, `{"n":2}`)
	p.awaitDrained()
	p.visit("journals")
	p.choose("[name=state]", "retained")
	p.typeIn("#journals [name=query]", `n:2 OR "a&b?c/%"`+kb.Enter)
	p.act(chromedp.Reload())
	p.await("#journals .hint", "1 event,")
	p.expect(`document.querySelector("[name=state]").value === "retained" && document.querySelector("#journals [name=query]").value === 'n:2 OR "a&b?c/%"'`)

	p.visit("live")
	p.typeIn("#live [name=query]", "n:2"+kb.Enter)
	p.act(chromedp.Reload())
	p.await("#live .line", "n 2", `{"n":1}`, `{"n":2}`)
	if strings.Contains(p.text("#live .line"), "n 1") {
		p.Error("the query of live events was lost")
	}
}

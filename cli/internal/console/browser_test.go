package console

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/test/browsertest"
)

// A tab is the console in a real browser.
type tab struct {
	*site
	ctx context.Context
}

// openTab fails the test if the page throws or breaks its security policy.
func openTab(browser context.Context, s *site, url string) tab {
	ctx, closeTab := chromedp.NewContext(browser)
	messages, ended := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(ended)
		for m, err := range messages {
			if err != nil {
				return
			} else if m.Source != "network" { // which tells of refusals that the page handles
				s.Errorf("the browser said: %s", m)
			}
		}
	}()
	s.Cleanup(func() {
		closeTab()
		<-ended
	})
	p := tab{s, ctx}
	p.act(chromedp.Navigate(url))
	return p
}

func (p tab) act(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, testkit.Patience)
	defer cancel()
	testkit.Must(p, chromedp.Do(ctx, steps...))
}

func (p tab) click(selector string) {
	p.Helper()
	p.act(chromedp.Click(chromedp.CSS(selector)))
}

// typeIn replaces a control's text, key by key.
func (p tab) typeIn(selector, text string) {
	p.Helper()
	p.act(chromedp.Focus(chromedp.CSS(selector)), chromedp.Evaluate[chromedp.Void]("document.activeElement.select()"), chromedp.KeyEvent(text))
}

func (p tab) text(selector string) string { return browsertest.Text(p.ctx, p, selector) }

// await waits for text in what selector finds, and meanwhile keeps sending events.
func (p tab) await(selector, text string, events ...string) {
	p.Helper()
	for deadline := time.Now().Add(testkit.Patience); !strings.Contains(p.text(selector), text); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("%q never came in %s:\n%s\nThe page has:\n%s", text, selector, p.text(selector), p.text("#banner, section:not([hidden])"))
		}
		if len(events) > 0 {
			p.send(events...)
		}
	}
}

func (p tab) visit(view string) {
	p.Helper()
	p.click(`header nav [href="#/` + view + `"]`)
	p.wantCount("#"+view+":not([hidden])", 1)
}

// choose sets a menu, as a choice with the mouse does.
func (p tab) choose(selector, value string) {
	p.Helper()
	p.act(chromedp.Focus(chromedp.CSS(selector)), chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`document.activeElement.value = %q;
		for (const type of ["input", "change"]) document.activeElement.dispatchEvent(new Event(type, { bubbles: true }))`, value)))
}

func (p tab) addRule(within, kind string) {
	p.Helper()
	p.choose(within+" > .adder select", kind)
	p.click(within + " > .adder button")
}

// expect waits until a script gives true.
func (p tab) expect(script string) {
	p.Helper()
	testkit.Eventually(p, script, func() bool {
		holds, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](script))
		return err == nil && holds // the page may not have loaded yet
	})
}

func (p tab) wantCount(selector string, want int) {
	p.Helper()
	p.expect(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, want))
}

// openOverview returns a tab that shows the site's running node.
func openOverview(browser context.Context, s *site) tab {
	p := openTab(browser, s, s.console.URL())
	p.await(".findings", "All is well")
	return p
}

func TestInChromium(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	for name, test := range map[string]func(tab){
		"an edited rule changes new events":      editARule,
		"rules are added, moved and removed":     arrangeRules,
		"a switch is built in nested forms":      buildASwitch,
		"an edit outlives a change elsewhere":    changeTheFileMeanwhile,
		"events are text with their digits":      showEventsAsText,
		"a stuck output is named with its cause": findWhatIsStuck,
		"dead letters are found and replayed":    replayDeadLetters,
		"the node restarts":                      restartTheNode,
	} {
		t.Run(name, func(t *testing.T) {
			test(openOverview(browser, newSite(t, twoRules).startNode()))
		})
	}
	t.Run("a silent filter is named with what it holds back", func(t *testing.T) {
		s := newSite(t, fmt.Sprintf("[filters.tidy]\naddress = \"tcp://%s\"\n", testkit.FreeAddress(t))).startNode()
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+s.input, strings.NewReader("{}"))
		testkit.Must(t, err)
		go func() { // no answer comes while the filter is away
			if response, err := http.DefaultClient.Do(request); err == nil {
				response.Body.Close()
			}
		}()
		p := openTab(browser, s, s.console.URL())
		p.await(".finding.bad", "FAULT filter tidy")
		p.await(".finding.warn", "input app waits for filter tidy")
		wantText(t, p.text(".part.warn"), "app", "held back")
	})
	t.Run("without the token nothing is shown", func(t *testing.T) {
		s := newSite(t, twoRules).startNode()
		address, _, _ := strings.Cut(s.console.URL(), "#")
		p := openTab(browser, s, address)
		p.await("#banner", "with its token")
		if p.text(".part") != "" {
			t.Errorf("it shows %s", p.text(".part"))
		}
	})
}

func editARule(p tab) {
	const login = `{"user":"u1","password":"hunter2"}`
	before := p.read("node.toml")
	p.click(".step")
	p.await(".story .after", `env "staging"`, login)
	p.click(".rule .heading")
	p.typeIn("[name=fields]", "env = production")
	p.await(".story ins", `env "production"`)
	if p.read("node.toml") != before || strings.Contains(p.text("body"), "hunter2") {
		p.Error("the preview changed the file, or showed a password")
	}
	p.click(".save")
	p.await("#pipelines .notice", "The node now runs these rules.")
	if got := p.read("node.toml"); got != strings.Replace(before, "staging", "production", 1) {
		p.Errorf("the file is:\n%s", got)
	}
	p.visit("live")
	p.act(chromedp.SendKeys(chromedp.CSS("[name=source]"), "store"))
	p.await("#live .line", `env "production"`, login)
	p.awaitStored(`"env":"production"`)
}

func arrangeRules(p tab) {
	before := p.read("node.toml")
	p.visit("pipelines")
	p.typeIn("[name=samples]", `{"level":"debug"}`+kb.Enter+`{"level":"warn"}`)
	p.addRule(".add", "filter")
	p.typeIn("[name=condition]", "level:(")
	p.await(".rule:nth-child(3) .problems", "has a mistake")
	p.click(".save")
	p.await("#pipelines .notice", "Nothing was saved.Rule 3")
	p.typeIn("[name=condition]", "level:debug")
	p.await(".story:first-child li.bad", "dropped it")
	p.click(".rule:nth-child(3) .up")
	p.click(".rule:nth-child(1) .down")
	p.click(".rule:nth-child(3) .remove")
	p.await(".story:last-child b", "filter#1|add#2")
	p.click(".save")
	p.await("#pipelines .notice", "Saved to node.toml")
	add, _, _ := strings.Cut(twoRules, "\n# Never")
	if got := p.read("node.toml"); got != strings.TrimSuffix(before, twoRules)+"[[pipelines.tidy.rules]]\ntype = \"filter\"\ncondition = \"level:debug\"\n\n"+add {
		p.Errorf("the file is:\n%s", got)
	}
}

func buildASwitch(p tab) {
	p.visit("pipelines")
	p.typeIn("[name=samples]", `{"level":"warn"}`)
	p.addRule(".add", "switch")
	p.click("[name=cases] > button")
	p.typeIn("[name=cases] [name=condition]", "level:warn")
	p.addRule("[name=rules]", "add")
	p.typeIn("[name=rules] [name=fields]", "alert = yes")
	p.await(".story ins", `alert "yes"`)
	p.click(".save")
	p.await("#pipelines .notice", "Saved to node.toml")
	wantText(p, p.read("node.toml"), `type = "switch"`, `condition = "level:warn"`, `alert = "yes"`)
}

func changeTheFileMeanwhile(p tab) {
	p.visit("pipelines")
	p.click(".rule .remove")
	testkit.WriteFile(p, p.config.Path, "# By hand.\n"+p.read("node.toml"))
	p.await("#pipelines .notice", "The file has changed on disk. Your changes are kept")
	p.click(".save")
	p.await("#pipelines .notice", "Saved")
	if got := p.read("node.toml"); !strings.HasPrefix(got, "# By hand.") || strings.Contains(got, "staging") {
		p.Errorf("the file is:\n%s", got)
	}
}

func showEventsAsText(p tab) {
	p.visit("live")
	p.await("#live .line", `2 12345678901234567890 1 1.50 <b>k</b> "<i>bold</i> &amp; \u202e" o {"n":[1e400]}`,
		`{"2":12345678901234567890,"1":1.50,"<b>k</b>":"<i>bold</i> &amp; \u202e","o":{"n":[1e400]}}`)
	if markup := p.text("#live .line :is(b, i)"); markup != "" {
		p.Errorf("these became elements: %s", markup)
	}
	p.typeIn("#live [name=query]", "a:("+kb.Enter)
	p.await("#live .notice.bad", "query:")
	p.typeIn("#live [name=query]", "level:error"+kb.Enter)
	p.await("#live .line", "error", `{"level":"info"}`, `{"level":"error"}`)
	if strings.Contains(p.text("#live .line"), "info") {
		p.Error("the query let another event by")
	}
}

func findWhatIsStuck(p tab) {
	p.answer.Store(http.StatusServiceUnavailable)
	p.send(`{"message":"first"}`, "{}", "{}")
	p.await(".finding.bad", "STUCK output store: 3 waiting")
	wantText(p, p.text(".finding.bad"), "503")
	wantText(p, p.text(".part.bad"), "store", "waiting3")
	p.click(".finding.bad a")
	p.await("#journals .line", `waitingstoremessage "first"`)
	p.answer.Store(http.StatusOK)
	p.visit("overview")
	p.await(".findings", "All is well")
}

func replayDeadLetters(p tab) {
	p.answer.Store(http.StatusBadRequest)
	p.send(`{"n":1,"unwanted":true}`, "{}", `{"n":2,"unwanted":true}`)
	p.await(".finding.warn", "output store has dead letters: 2")
	p.click(`.finding a[href$="dead"]`)
	p.await(".causes", "400")
	p.answer.Store(http.StatusOK)
	p.typeIn("#journals [name=query]", "n:2"+kb.Enter)
	p.await("#journals .toolbar .hint", "1 event,")
	p.click(".replay")
	p.await(".notice.ask", "Send 1 dead letter of store matching n:2 again")
	p.click(".notice.ask .primary")
	p.await("#journals .notice", "Replayed 1 event.")
	p.awaitStored(`"n":2`)
	if strings.Contains(p.stored.String(), `"n":1`) {
		p.Error("more was replayed than matched")
	}
}

func restartTheNode(p tab) {
	p.visit("live")
	p.await("#live .line", "before", `{"message":"before"}`)
	p.stopNode()
	p.await("#banner", "The node is not running.")
	p.startNode()
	p.await("#live .line", "after", `{"message":"after"}`)
	p.await("#node", "up")
}

package console

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/skidway/skidway/test/browsertest"
)

const keyedRule = "[[pipelines.tidy.rules]]\ntype = \"fingerprint\"\nfields = [\"a\"]\nkey = \"spelt-out\"\n"

func TestPipelinesInChromium(t *testing.T) {
	t.Parallel()
	browser := browsertest.Start(t)
	for name, c := range map[string]struct {
		rules string
		edits []string
		test  func(tab)
	}{
		"a first rule is added to any route":   {"[routes.other]\npath = 'app => store'\n", []string{"=> tidy ", ""}, addAFirstRule},
		"an overwritten file is noticed":       {twoRules, nil, overwriteTheFile},
		"changes follow a renamed pipeline":    {twoRules, nil, renameThePipeline},
		"two tabs keep both their changes":     {twoRules, nil, editInTwoTabs},
		"removing and discarding are undone":   {twoRules, nil, undoChanges},
		"samples are read by the input":        {twoRules, []string{"[inputs.app]\n", "[inputs.app]\nparser = 'access'\n"}, pasteAnAccessLine},
		"names are split and trimmed":          {twoRules, nil, typeNames},
		"a hidden key is kept or replaced":     {keyedRule, nil, typeInAHiddenKey},
		"a refusal is in view":                 {strings.Repeat(twoRules, 15), nil, saveWhileScrolledDown},
		"the keyboard adds one rule, if asked": {twoRules, nil, addByKeyboard},
	} {
		t.Run(name, func(t *testing.T) {
			p := openOverview(browser, newSite(t, c.rules).edit(c.edits...).startNode())
			p.visit("pipelines")
			p.await(".adder", "Add a rule")
			c.test(p)
		})
	}
	t.Run("a save outlasts a node that hangs", func(t *testing.T) {
		s, resume := newSite(t, twoRules), make(chan struct{})
		defer close(resume)
		s.config.AroundReload = func(reload func() error) error {
			<-resume
			return reload()
		}
		p := openOverview(browser, s.startNode().startConsole(0, func(c *Console) { c.reloadTimeout = time.Second }))
		p.visit("pipelines")
		p.click(".rule .remove")
		p.act(chromedp.Evaluate[chromedp.Void](`document.querySelector(".save").click(); window.progress = document.querySelector(".notices").textContent`))
		p.expect(`progress.includes("Saving")`)
		p.await("#pipelines .notice.warn", "Saved to node.toml. The node did not answer in time")
		p.click(".rule .heading")
		p.wantCount(".form", 1)
	})
}

func (p tab) save() {
	p.Helper()
	p.click(".save")
	p.await("#pipelines .notice", "The node now runs these rules.")
}

func (p tab) setEnv(value string) {
	p.Helper()
	p.click(".rule .heading")
	p.typeIn("[name=fields]", "env = "+value)
}

func addAFirstRule(p tab) {
	p.await(".routes [aria-current]", "main")
	p.visit("overview")
	p.click(`[data-part="route other"] .first`)
	p.await(".routes [aria-current]", "other")
	p.addRule(".add", "add")
	p.typeIn("[name=fields]", "first = yes")
	p.await(".story ins", `first "yes"`, "{}")
	p.save()
	wantText(p, p.read("node.toml"), `"app => store"`, `"app => other-rules => store"`, "[[pipelines.other-rules.rules]]")
	p.await(".pills [aria-current]", "other-rules")
	p.await(".tally", "changed", "{}")
	p.awaitStored(`"first":"yes"`)
}

func overwriteTheFile(p tab) {
	p.await(".rule:nth-child(2) .tally", "changed", `{"password":"x"}`)
	p.edit(`type = "redact"`, `type = "remove"`)
	p.await("#pipelines .notice", "The file has changed on disk. These are its rules now.")
	p.await(".heading b", "add|remove")
	p.await(".notice.stale", "still runs other rules")
	if tally := p.text(".tally"); tally != "|" {
		p.Errorf("the counters of other rules are shown: %s", tally)
	}
	p.stopNode()
	p.startNode()
	p.await(".rule:nth-child(2) .tally", "changed", `{"password":"x"}`)
	p.edit(`["password"]`, `["pin"]`) // which the node's list of rules does not show
	p.await(".notice.stale", "still runs other rules")
}

func renameThePipeline(p tab) {
	p.setEnv("mine")
	p.edit("tidy", "neat")
	p.await(".pills [aria-current]", "neat •")
	p.edit("neat", "clean", `"password"`, `"pin"`)
	p.await(".notice.gone", "no longer has neat")
	p.click(".move[value=clean]")
	p.save()
	wantText(p, p.read("node.toml"), "pipelines.clean", `env = "mine"`, `"pin"`)
}

func editInTwoTabs(p tab) {
	p.setEnv("mine")
	other := openOverview(p.ctx, p.site)
	other.visit("pipelines")
	other.addRule(".add", "ecs")
	other.save()
	p.await(".notice.conflict", "so have these very rules")
	p.act(chromedp.Evaluate[chromedp.Void](`document.querySelector(".merge").click(); document.querySelector(".save").click()`)) // this tab is in the background
	p.await("#pipelines .notice", "The node now runs these rules.")
	wantText(p, p.read("node.toml"), `env = "mine"`, `type = "redact"`, `type = "ecs"`)
}

func undoChanges(p tab) {
	p.setEnv("mine")
	// The second click of a double click lands on the rule that has moved up.
	p.act(chromedp.Evaluate[chromedp.Void](`for (const detail of [1, 2]) document.querySelector(".rule .remove").dispatchEvent(new MouseEvent("click", { detail }))`))
	p.wantCount(".rule", 1)
	p.click(".undo")
	p.await(".rules", "mine")
	p.click(".discard")
	p.await(".rules", "staging")
	p.click(".undo")
	p.save()
	wantText(p, p.read("node.toml"), `env = "mine"`, `type = "redact"`)
}

func pasteAnAccessLine(p tab) {
	const line = `192.0.2.1 - - [10/Oct/2025:13:55:36 +0000] "GET /cart HTTP/1.1" 404 12`
	p.await(".story .after", "status 404", line)
	p.typeIn("[name=samples]", strings.Replace(line, "404", "503", 1))
	p.await(".story .after", "status 503")
	p.expect(`document.querySelector(".preview [name=parser]").placeholder === "access"`)
}

func typeNames(p tab) {
	p.addRule(".add", "remove")
	p.typeIn("[name=keep]", "password, token "+kb.Enter+" [a,b]")
	p.addRule(".add", "rename")
	p.typeIn("[name=from]", "token ")
	p.typeIn("[name=to]", " ticket")
	p.save()
	wantText(p, p.read("node.toml"), `keep = ["password", "token", "[a,b]"]`, `from = "token"`, `to = "ticket"`)
}

func typeInAHiddenKey(p tab) {
	p.click(".rule .heading")
	p.typeIn("[name=target]", "hash")
	p.typeIn("[name=key] input", "2"+kb.Backspace)
	p.save()
	wantText(p, p.read("node.toml"), `key = "spelt-out"`)
	p.click(".rule .heading")
	p.act(chromedp.SendKeys(chromedp.CSS("[name=key] input.code"), kb.End+"2"))
	p.save()
	wantText(p, p.read("node.toml"), `key = "2"`)
}

func saveWhileScrolledDown(p tab) {
	p.addRule(".add", "rename")
	p.click(".save")
	p.await("#pipelines .notice.bad", "Nothing was saved")
	p.act(chromedp.Evaluate[chromedp.Void]("scrollTo(0, document.body.scrollHeight)"))
	p.expect(`scrollY > 500 && document.querySelector("#pipelines .notice.bad").getBoundingClientRect().top >= 0`)
}

func addByKeyboard(p tab) {
	p.act(chromedp.Focus(chromedp.CSS(".add select")), chromedp.KeyEvent(kb.ArrowDown+kb.ArrowDown+"thr"))
	p.wantCount(".rule", 2)
	p.act(chromedp.KeyEvent(kb.Tab + kb.Enter))
	p.await(".heading b", "add|redact|throttle")
	p.wantCount(".rule", 3)
}

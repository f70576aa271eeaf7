package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
)

// manual returns the text of each page, by its path in the repository.
func manual(t *testing.T) map[string]string {
	root, pages := os.DirFS(testkit.Root()), map[string]string{}
	names, err := fs.Glob(root, "docs/*.md")
	testkit.Must(t, err)
	for _, name := range append(names, "README.md") {
		text, err := fs.ReadFile(root, name)
		testkit.Must(t, err)
		pages[name] = string(text)
	}
	return pages
}

// blocks returns a page's examples in one language.
func blocks(page, language string) (all []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		all = append(all, match[1])
	}
	return all
}

func TestGettingStartedWorksAsWritten(t *testing.T) {
	script := strings.Join(blocks(manual(t)["docs/getting-started.md"], "sh")[1:], "") // the first installs
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "PATH="+filepath.Dir(skidway)+":"+os.Getenv("PATH"))
	p := testkit.StartCmd(t, cmd)
	o := outcome{p.Wait(t), p.Stdout.String(), p.Stderr.String()}.want(t, 0, "1 passed, 0 failed")
	if strings.Contains(o.stdout, "hunter2") || strings.Contains(o.stdout, "cache warmed") || strings.Count(o.stdout, "login failed") != 3 {
		t.Errorf("stdout:\n%s", o.stdout)
	}
}

// anchors returns the names that GitHub gives a page's headings.
func anchors(page string) (all []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return all
}

func TestEveryLinkLeadsSomewhereAndEveryPageIsLinkedTo(t *testing.T) {
	code, link := regexp.MustCompile("(?s)```.*?```|`[^`]*`"), regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	pages, linked := manual(t), map[string]bool{"README.md": true}
	for name, text := range pages {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			target, anchor := name, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(name), match[1])
				linked[target] = true
			}
			if _, err := os.Stat(testkit.Root(target)); err != nil {
				t.Errorf("%s: %v", name, err)
			} else if anchor != "" && !slices.Contains(anchors(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading #%s", name, target, anchor)
			}
		}
	}
	for name := range pages {
		if !linked[name] {
			t.Errorf("no page links to %s", name)
		}
	}
}

package multiline

import (
	"slices"
	"strings"
	"testing"
)

const (
	frame     = "\n\tat a.B.c(B.java:1)"
	traceback = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\n"
)

func wantRecords(t *testing.T, preset string, records ...string) {
	t.Helper()
	if got := join(t, text(preset), 1<<20, strings.Join(records, "\n")); !slices.Equal(got, records) {
		t.Errorf("%s:\n got %q\nwant %q", preset, got, records)
	}
}

func TestAnExceptionsOwnTextMayHaveSeveralLines(t *testing.T) {
	wantRecords(t, "java",
		"ERROR failed\norg.x.SQLException: syntax\nPosition: 8\n\n### SQL: select\n{\"error\":1}"+frame+"\nCaused by: a.B: one\ntwo"+frame,
		"plain line",
		"Exception in thread \"main\" java.lang.AssertionError:\nExpecting 1"+frame+"\n\tSuppressed: a.B: one\ntwo\n\t... 6 more",
		"plain line",
		"09:10:11 WARN retry: java.io.IOException: one\ntwo"+frame,
		"09:10:12 ERROR save\na.BatchException: aborted\nERROR: duplicate key\n2026-03-04 is taken"+frame,
		"09:10:13 ERROR call\ncom.shop.NotFound: one\ntwo"+frame+"\nWrapped by: a.B: three"+frame,
		"Mar 04, 2026 9:10:11 AM org.x.Y start\nSEVERE: failed\njava.lang.Error: x"+frame,
		"SEVERE: an entry of its own",
		"com.shop.Cart - INFO - named by its logger",
	)
	wantRecords(t, "python",
		traceback+"ValueError: one\ntwo",
		"ERROR:root:failed\n"+traceback+"a.DBError: one\nDETAIL: two\n\n[SQL: select]\n1\n2\n3\n4\n\nDuring handling of the above exception, another exception occurred:\n\n"+
			traceback+"KeyboardInterrupt",
		"plain line",
	)
	wantRecords(t, "go", "panic: one\ntwo\n\ngoroutine 1 [running]:\nmain.f()\n\t/a.go:1", "plain line")
}

func TestTheNextEntryEndsAnExceptionsText(t *testing.T) {
	for _, entry := range []string{
		"2026-03-04 09:10:11,123 INFO up", "[2026-03-04T09:10:11Z] up", "04-Mar-2026 09:10:11 up", "Mar 04, 2026 9:10:11 AM a.B c", "Mar  4 09:10:11 h a: up",
		"[04/Mar/2026 09:10:11] up", "09:10:11.123 [main] up", "INFO:root:up", "[WARN] up", "[main] INFO a.B - up", "12 [main] INFO a.B - up",
		"a.b - INFO - up", "I0304 09:10:11.1 up", "\x1b[32mINFO\x1b[0m up", "level=info msg=up", "shop: up", `192.0.2.1 - - [04/Mar/2026 09:10:11] "GET /"`,
	} {
		wantRecords(t, "java", "shop: failed\njava.lang.NullPointerException: null", entry)
		wantRecords(t, "python", "shop: failed\n"+traceback+"KeyError: 'x'", entry)
	}
}

func TestUnmarkedLinesAfterATracebackAreNotAllJoined(t *testing.T) {
	wantRecords(t, "python", traceback+"KeyError: 'x'"+strings.Repeat("\nline", mostTextUnmarked), "line", "line")
}

func TestCSVCellsMayHoldLineBreaks(t *testing.T) {
	wantRecords(t, "csv", "\uFEFF\"a\nb\",c", "1,5\" disk", "2, \"one \"\"\n\ntwo\"\"\nthree\",\"x\ny\"", "3;\"\";\"\"\"\"", "4,x")
}

package redact_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/option"
	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

var (
	byName  = redact.Options{Fields: []string{"password", "authorization", "cookie", "pin", "*_token", "secret*", "user.id", "Пароль"}}
	byShape = redact.Options{Detect: []string{"email", "card", "jwt", "bearer", "url_password", "ip"}}
)

// hide applies a rule, which replaces with "#" unless it has another action.
func hide(t testing.TB, o redact.Options, b *event.Batch) event.Event {
	t.Helper()
	if o.Action == "" {
		o.Action, o.With = "replace", new("#")
	}
	rule, err := redact.New(o)
	testkit.Must(t, err)
	w := rule.NewWorker()
	w.Begin(b)
	w.Hide(b.At(0))
	return b.At(0)
}

func withMessage(text string) *event.Batch {
	b := event.NewBatch()
	b.Add(event.ID{}).Set(event.Message, b.PutString(text))
	return b
}

// unmark returns text without « and », and with hidden in place of what they enclose.
func unmark(text, hidden string) (in, want string) {
	for part := range strings.SplitSeq(text, "»") {
		plain, secret, isSecret := strings.Cut(part, "«")
		in, want = in+plain+secret, want+plain
		if isSecret {
			want += hidden
		}
	}
	return in, want
}

// checkTexts takes texts in which each secret stands between « and ».
func checkTexts(t *testing.T, o redact.Options, texts ...string) {
	t.Helper()
	for _, text := range texts {
		in, want := unmark(text, "#")
		if got := hide(t, o, withMessage(in)).Text(event.Message); string(got) != want {
			t.Errorf("\n  in %s\n got %s\nwant %s", in, got, want)
		}
	}
}

func TestNamesInText(t *testing.T) {
	checkTexts(t, byName,
		`password=«x»`, `a PASSWORD = «x» b=1`, `login password: «x1» failed`, `password: «correct horse» user: bob`, "a: 1\n  password: «a b»\nc d",
		`password="«a b»" c`, `password='«it''s»' c`, `password='«it's»' c`, `password="«a\"b»" c`, `password=«a&b,c;d)e» f=1`, `f(password=«x»), g`, `password=«abc==» for d`,
		`{"password":"«x»","a":1}`, `{"password" : "«a\\»","a":1}`, `{\"password\":\"«a b»\",\"a\":1}`, `{"\u0070assword":"«\u0078»"}`, `{"m":"password=«x»","a":1}`,
		`{"m":"a\npassword=\"«a b»\" c"}`, `{"password":"«cut sho»`, `{'password': u'«x»'}`, `"{""password"":""«a b»""}"`, `"password"=>"«x»"`, `[password] => «x»`,
		`/?password=«a%26b»&c=1`, `/?user%5Bpassword%5D=«a%20b» HTTP/1.1`, `/?a=1\u0026password=«a%20b»\u0026c=1`, `next=%2F%3Fpassword%3D«x»%26c%3D1`, `run --password «x» --pin=«1»`,
		`<a:Password type="t">«a b»</a:Password>`, `&quot;password&quot;:&quot;«a b»&quot;`, "\x1b[36mpassword\x1b[0m=«x» a=1",
		`Authorization: «Bearer x»`, `sent authorization=«Basic dTpw» to x`, `h Authorization: «Digest username="a b", response="c"» x`, `h Cookie: «a=1; b=2» x`,
		`h Authorization: «Bearer abcdef1» and «abcdef1»`, `a_token=«x» secret_key=«y» ПАРОЛЬ=«z»`, `{"user":{"id":"«x»"}} user.id=«y» id=1`,
		`password=«hunter2» then «hunter2», «hunt%65r2»`, `pin=«12345» then 12345`, `password=«{"a":"b }"}» c`,
		`q=%7B%22password%22%3A+%22«a+b»%22%7D`, `q=%22password%22+%3A+%22«a+b»%22`, `q=password+%3D«+x»`, `pin=«+1»`, `a#012password=«x»`, `\042password\042:\042«a b»\042`,
		`password[]=«x»&u[password][new]=«y»`, `java -Dpassword=«x» -password «y» --api_token «z» a`, `password=«Some("a b")» c`, `password == «x»`, `Server=s;Password=«a b»;User=u`,
		"a:\n  password: |\n    «b c\n\n    d»\n  e: 1", "password:\r\n«- a\r\n- b»\r\nc: 1", "password:\nuser: bob", "password: «>»\nuser: bob",
		`next=password%`+strings.Repeat("25", 20)+`3D«x»`, `password&`+strings.Repeat("amp;", 20)+`#61;«x»`,
		// Left alone.
		`forgot-password page`, "bad password:\n\tat a.B.c", `ab012password=1`,
		`password reset for spin=1, passwords=2, token=3`, `password= user=bob`, `password=""`, `{"ask":"password:","user":"bob"}`, `{"id":"x"}`, `password=#`,
	)
	checkTexts(t, redact.Options{Fields: []string{"k"}}, `k=«1»`, `ok=1 K:«2»`)
}

func TestShapes(t *testing.T) {
	checkTexts(t, byShape,
		`to <«o'neil+x@mail.example.co.uk»>.`, `«zoë@bücher.example», «a@b.io».`, `?to=«bob%40example.com»&a=1`, `«bob\u0040example.com»`, `pkg@1.2.3 root@host @a.bc`,
		`«4111111111111111»`, `paid «4111 1111 1111 1111» 12 25`, `order 1234 «5555-5555-5555-4444».`, `card«378282246310005»`, `«3782 822463 10005»`, `«4222222222222»`, `n=«4111+1111+1111+1111»`,
		`4111111111111112 1750000000000 0.4111111111111111 ab4111111111111111cd 41111111111111110000`,
		`t=«eyJhbGciOiJub25lIn0.eyJzdWIiOiIxIn0.c2ln». x`, `cut «eyJhbGciOiJub25lIn0»`, `eyJ.x`,
		`Authorization: Bearer «x»`, `got bearer «a1b2», ok`, `"Bearer «token»"`, `Bearer%20«abc1»`, `invalid bearer token`,
		`postgres://u:«p@s»@db/x`, `redis://:«a/b»@db`, `https:\/\/u:«p»@h`, `cut amqp://u:«pas»`, `http://h:8080/a@b http://h/a:b@c http://[::]:80`,
		`from «10.0.0.1»:443, «192.168.1.255».`, `[«2001:db8::1»]:80 src:«fe80::1»%eth0 «::1» «::ffff:10.0.0.1»`, `«1:2:3:4:5:6:7:8»:443`,
		`1.2.3 256.1.1.1 v1.2.3.4 Chrome/120.0.0.0 12:30:45 std::bad aa:bb:cc:dd:ee:01`,
	)
	checkTexts(t, redact.Options{Patterns: []string{`\d{3}-\d\d`, `key (?P<secret>\w+)`, `z*`}}, `«123-45» «123%2D45» key «abcdef», «abcdef»`)
}

func TestEvents(t *testing.T) {
	removing := redact.Options{Fields: []string{"password"}, Action: "remove"}
	for _, c := range []struct {
		options  redact.Options
		in, want string
	}{
		{byName, `{"PIN":12,"a":[{"Password":{"x":1}},{"pin":null}],"@password":[1],"u.pin":true,"spin":1}`, `{"PIN":"#","a":[{"Password":"#"},{"pin":"#"}],"@password":"#","u.pin":"#","spin":1}`},
		{byName, `{"a":{"User":{"x":{"id":1},"id":2},"id":3},"user.id":4,"id":5}`, `{"a":{"User":{"x":{"id":1},"id":"#"},"id":3},"user.id":"#","id":5}`},
		{byName, `{"a":{"p\u0069n":1,"x_token":2,"secrets":3,"пароль":4},"token":5}`, `{"a":{"p\u0069n":"#","x_token":"#","secrets":"#","пароль":"#"},"token":5}`},
		{byName, `{"n":1234567,"pin":{"v":[123456]},"k123456":{"123456":1,"#":2}}`, `{"n":"#7","pin":"#","k#":{"##2":1,"#":2}}`},
		{byName, `{"password":"a \"é\"&b","full_message":"x a \\\"\\u00e9\\\"\\u0026b y","q":"a+%22%C3%A9%22%26b"}`, `{"password":"#","full_message":"x # y","q":"#"}`},
		{byName, `{"password":"message","message":"a message"}`, `{"password":"#","message":"a #"}`},
		{byName, `{"m":"{\"pin\":12,\"password\":{\"a\":[1]},\"b\":\"{\\\"pin\\\":3}\"}"}`, `{"m":"{\"pin\":\"#\",\"password\":\"#\",\"b\":\"{\\\"pin\\\":\\\"#\\\"}\"}"}`},
		{byName, `{"m":"ask=\"password:\" password=\"hunter2\" x"}`, `{"m":"ask=\"password:\"#\" x"}`},
		{byShape, `{"a@example.com":1,"b@example.com":{"n":4111111111111111},"m":"\"x\\nb@example.com\""}`, `{"#":1,"##2":{"n":"#"},"m":"\"x#\""}`},
		{removing, `{"password":"hunter2","a":{"password":1},"b":{"x":1,"password":2,"PASSWORD":3},"c":{"password":1,"x":"is hunter2"}}`, `{"a":{},"b":{"x":1},"c":{"x":"is "}}`},
	} {
		if got := hide(t, c.options, testkit.Batch(t, c.in)).String(); got != c.want {
			t.Errorf("\n  in %s\n got %s\nwant %s", c.in, got, c.want)
		}
	}
}

// At these sizes, time that grew with the square would outlast the test run.
func TestLargeEvents(t *testing.T) {
	everything := redact.Options{Fields: byName.Fields, Detect: slices.Concat(byShape.Detect, credentials.Detect, personal.Detect)}
	for _, unit := range []string{
		"password=", `password="a `, "password={", "secret", "password: ", "<password>", "<password></a", "cookie: a=1; ", "bearer ", "a@", "a.", "a@a.a",
		"1111 ", "1", "1.", "1:", "eyJ", "://a:", "://a:b", `\`, "%25", "&a", `password=a"`, " ", `"`, "password:\n", " password:\n ", "password[", "password+", ";password=a ", "25", "password:-",
		"token ", "token:", "token=true ", "key=", `"token","`, "name=token ", "PRIVATE KEY", "BEGIN PRIVATE KEY-", "curl -u ", `curl "`, "a:b@", "$1$", "+1 ", "DE89 ", "sk-", "token,", "://a:b ", "basic ", "é", "密码",
	} {
		text := strings.Repeat(unit, 1<<17/len(unit)) + "\" \n pin=hunter2"
		if got := hide(t, everything, withMessage(text)).Text(event.Message); strings.Contains(string(got), "hunter2") {
			t.Errorf("a secret leaks after many of %q", unit)
		}
	}
	var object, echoes strings.Builder
	for i := range 30000 {
		fmt.Fprintf(&object, `"%d_token":"value%dx","key value%[2]dx":1,`, i, i*7919)
		fmt.Fprintf(&echoes, "vvalue%dx ", i*7919)
	}
	e := hide(t, everything, testkit.Batch(t, "{"+object.String()+`"message":"`+echoes.String()+`"}`))
	if strings.Contains(e.String(), "value") || len(e.Fields()) != 60001 || string(e.Text(event.Message)) != strings.Repeat("v# ", 30000) {
		t.Errorf("many secrets left %d fields: %.200s", len(e.Fields()), e)
	}
}

func FuzzHide(f *testing.F) {
	for _, seed := range []string{``, `password="a\"b" 4111 1111 1111 1111`, `{\"pin\":[1,"x"]} a@b.co`, `<password>%41&amp;</password> ::1 x://u:p@h`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := string(event.AppendQuoted(nil, []byte(text)))
		for action, key := range map[string]option.Secret{"": "", "remove": "", "hash": "k"} {
			b := testkit.Batch(t, `{"pin":`+quoted+`,"a":{"password":"QZ-hunter-ZQ",`+quoted+`:[`+quoted+`],"pin":1},"b":"QZ-hunter-ZQ"}`)
			b.At(0).Set(event.Message, b.PutString(text))
			got := hide(t, redact.Options{Fields: byName.Fields, Detect: slices.Concat(byShape.Detect, credentials.Detect, personal.Detect), Action: action, Key: key}, b).String()
			if !json.Valid([]byte(got)) || !strings.Contains(text, "password") && strings.Contains(got, "QZ-hunter-ZQ") {
				t.Fatalf("%s gave %s", action, got)
			}
		}
	})
}

// The searches sample the text, so a secret is tried at every offset.
func TestSecretsAtEveryOffset(t *testing.T) {
	for n := range 30 {
		pad := strings.Repeat("x", n)
		checkTexts(t, byShape, pad+"=«4222222222222»", "12345678"+pad+"=«4111-1111-1111-1111»,"+pad)
		checkTexts(t, redact.Options{Fields: []string{"password"}}, pad+" PASSWORD=«x»")
		in := `{"password":"hunter","a":"b","c":"` + pad + `hunter"}`
		if got := hide(t, byName, testkit.Batch(t, in)).String(); got != strings.ReplaceAll(in, "hunter", "#") {
			t.Errorf("got %s", got)
		}
	}
}

func TestPatternThatRereadsALongTextHidesItWhole(t *testing.T) {
	const repeats = 100_000
	for pattern, want := range map[string]string{
		`a.*z|a`: "#",
		`a`:      strings.Repeat("# b", repeats),
		`\ba+`:   "# b" + strings.Repeat("a b", repeats-1),
	} {
		e := hide(t, redact.Options{Patterns: []string{pattern}}, withMessage(strings.Repeat("a b", repeats)))
		if got := string(e.Text(event.Message)); got != want {
			t.Errorf("%s gave %.60s", pattern, got)
		}
	}
}

// Fields parsed from one record are cleared together, and so is a whole batch.
func TestAShapeIsFoundWhateverStandsBesideIt(t *testing.T) {
	secrets := map[string]string{
		"4111111111111111": "card", "10.0.0.1": "ip", "::1": "ip", "1:2:3:4:5:6:7:8": "ip", "a@b.io": "email",
		"eyJhbGciOiJub25lIn0": "jwt", "Bearer x": "bearer", "a://u:p@h": "url_password",
	}
	for secret, kind := range secrets {
		for _, beside := range []string{"", "12345", "1.", ":", "abcdef:", `"`, "x"} {
			b := event.NewBatch()
			e := b.Add(event.ID{})
			before, value, after := b.PutString(beside), b.PutString(secret), b.PutString(beside)
			for i, v := range []event.Value{before, value, after} {
				e.Append(b.KeyOf([]byte{'a' + byte(i)}), v)
			}
			if got := hide(t, redact.Options{Detect: []string{kind}}, b).String(); !strings.Contains(got, "#") {
				t.Errorf("got %s", got)
			}
		}
	}
}

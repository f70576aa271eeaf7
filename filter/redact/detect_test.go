package redact_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/skidway/skidway/component/testkit"
	"github.com/skidway/skidway/event"
	"github.com/skidway/skidway/filter/redact"
)

var (
	credentials = redact.Options{Detect: []string{"credentials"}}
	personal    = redact.Options{Detect: []string{"email", "phone", "card", "iban", "ip"}}
)

func TestCommonNamesOfCredentials(t *testing.T) {
	for name := range strings.FieldsSeq(`AWS_SECRET_ACCESS_KEY SECRET_KEY private_key password_confirmation Pwd set-cookie apiKey X-Api-Key SERVICE_API_KEY
		PGPASSWORD secret_key_base clientSecret DB_PASS password2 Proxy-Authorization _authToken`) {
		checkEvents(t, credentials, `{"`+name+`":«"abc"»,"a":{"`+name+`":«"abc"»}}`)
		checkTexts(t, credentials, "a=1 "+name+"=«abc» b=2", name+": «abc»")
	}
}

func TestAValueIsHiddenWhole(t *testing.T) {
	for _, o := range []redact.Options{{Fields: []string{"password", "phone"}, Detect: []string{"url_password"}}, {Detect: []string{"credentials", "phone"}}} {
		checkTexts(t, o,
			`phone: «+1 202 555 0143»`, `call phone=«020 7946 0958» now=1`, `Login(password=«correct horse S», remember=true)`, `Login(password=«P4ss is long»)`,
			`["password"]=> «string(11) "a b"»`, "[\"password\"]=>\n  «string(3) \"abc\"»\n  [\"a\"]=>", `amqp://app:«p@ss/S»@mq/vhost`, `pg://u:«a b»@db/x`,
			`user=bob password=«correct horse battery» ip=none`, `bad password: «correct horse battery staple»`, `password=«hunter2» for user bob`,
			`password=«ab)cd)»`, `password=«Xk9&zQ=4»`, `password=«a'b' c»`, `Server=s;Password=«a b»;User Id=u`, `{User:bob Password:«a b» Age:3}`,
			`s:8:"password";s:3:"«a b»";`, `password = """«a"b»"""`, `{\"password\":\"«a%22 b»\"}`, `HKCU\password=«a»`, `用户password：«abc»`)
	}
}

func TestRarerSpellingsAreHiddenWhole(t *testing.T) {
	const kind = "PGP PRIVATE" + " KEY BLOCK-----"
	checkTexts(t, credentials, "key «-----BEGIN "+kind+"\n\n"+strings.Repeat("lQOYBFx1aBcDeFgH", 4)+"\n-----END "+kind+"» loaded",
		`curl --user=ann:«S3cret» https://a.example`, `curl -u ann:$PASSWORD https://a.example`)
	checkTexts(t, personal, "to «GB82\u00a0WEST\u00a01234\u00a05698\u00a07654\u00a032» today", `call «1-202-555-0143» now`, `«+44 20 7946 0958» 10:30`,
		`Mozilla/5.0 (X11; Linux) Chrome/99.0.48.51 from «192.0.2.1»`, `GET Hosts/«192.0.2.1»`)
}

func TestCredentialsInOtherShapes(t *testing.T) {
	body := strings.Repeat("MIIEvQIBADANBgkq", 4)
	pem := func(kind string) string {
		return "-----BEGIN " + kind + "-----\n" + body + "\nAB==\n-----END " + kind + "-----"
	}
	checkTexts(t, credentials,
		`ALTER ROLE a PASSWORD '«S»';`, `CREATE USER a IDENTIFIED BY '«S»';`, `dial app:«S»@tcp(db:3306)/shop`, `curl -u ann:«S» https://a.example`, `[('cookie', '«sid=S»')]`,
		"key «"+pem("RSA PRIVATE"+" KEY")+"» loaded", "«"+pem("PRIVATE" + " KEY")[:60]+"»", "«"+body+"»", pem("CERTIFICATE"),
		`mysql -uroot -p«S» shop`, `sshpass -p '«a b»' ssh -p 22 h`, `cmd="redis-cli -a «S1» ping"`, `echo «S1» | docker login --password-stdin`, `sqlplus scott/«tiger@db»`,
		`jdbc:oracle:thin:scott/«tiger»@db:1521:x`, `sent Basic «dXNlcjpwYXNz»`, `using «gh`+`p_a1B2c3D4e5F6g7H8i9J0k1L2» now`, `hash «$2b$`+`12$abcdefghijABCDEFGHIJ01»`,
		`the password for bob is «hunter22»`, `login with password «hunter22» failed`, `key=«a1B2c3D4e5F6g7H8i9J0»`, `otp=«123456»`, `HKCU\token=«abc»`)
	checkEvents(t, credentials, `{"argv":["curl","-u",«"ann:S"»,"x"]}`, `{"credentials":«{"user":"a","p":"b"}»,"auth":{"user":"bob"}}`)
}

func TestHarmlessTextStays(t *testing.T) {
	both := redact.Options{Detect: append([]string{"credentials"}, personal.Detect...)}
	checkTexts(t, both,
		`Started user@1000.service`, `GET /logo@2x.png`, `OID 1.3.6.1.4.1.2011`, `.1.3.6.1.2.1.1.5.0 = x`, `Version=4.0.0.0`, `git@github.com:a/b.git`, `lib@v1.2.0-rc.final`,
		`Failed password for root from host port 22 ssh2`, `(using password: YES)`, `PWD=/home/ann ; USER=root`, `invalid token: signature is wrong`, `secret "db-creds" not found`,
		`password_length=12 token_count=5 next_page_token=abc123 key=user:42`, `open /etc/passwd: no such file`, `password=**** token=${TOKEN} secret=<hidden>`,
		`WWW-Authenticate: Bearer realm="api"`, `mkdir -p /a/b`, `mysql -p shop`, `usage: login <user> <password> [host]`, `12:00:00 +0100 2024`, `delta +1234567.89`, `+10485760 bytes`,
		`DE89370400440532013001`, `imei 490154203237518`)
	checkEvents(t, both, `{"has_password":true,"token":null,"tokens":512,"key":"user:42","PWD":"/srv/app","mobile":true,"code":404}`)
}

func TestAccountAndPhoneNumbers(t *testing.T) {
	checkTexts(t, personal,
		`to «DE89370400440532013000».`, `IBAN «GB82 WEST 1234 5698 7654 32» 100`, `«fr14-2004-1010-0505-0001-3m02-606»`, `«NO9386011117947»`,
		`call «+1 202 555 0143» or «+44 (0)20 7946 0958», «+442079460958»`, `to=«%2B12025550143»&a=1`, `«+33 1 23 45 67 89»`, `«(202) 555-0143» «202-555-0143»`, `«+1.202.555.0143»`,
		`«10.0.0.1»..«10.0.0.9» «10.0.0.1».443`)
	checkEvents(t, personal, `{"phone_number":«"020 7946 0958"»,"homePhone":«2025550143»,"phone":"iPhone 15"}`)
}

func TestRandomIDsAreNoCards(t *testing.T) {
	r, b := rand.New(rand.NewPCG(1, 2)), event.NewBatch()
	var ids strings.Builder
	for range 20000 {
		fmt.Fprintf(&ids, "id=%d ", r.Int64())
	}
	b.Add(event.ID{}).Set(event.Message, b.PutString(ids.String()))
	// One in a thousand has only 16 digits, and can be told from a card by nothing.
	if hidden := strings.Count(hide(t, personal, b).String(), "#"); hidden > 2 {
		t.Errorf("%d ids were taken for cards", hidden)
	}
	checkTexts(t, personal, `card «4111111111111111110»`, `«4111 1111 1111 1111 110»`, `id 4111111111111111110`)
	checkEvents(t, personal, `{"cardNo":«"4111111111111111110"»,"a":{"pan":«4111111111111111110»,"id":"x"}}`)
}

func TestHidingTwiceChangesNothingMore(t *testing.T) {
	o := redact.Options{Fields: []string{"pin"}, Detect: []string{"credentials"}, Action: "replace"}
	b := testkit.Batch(t, `{"m":"pin=1234 for bob, password=hunter2 and x://u:p@h/a","token":"abc","a":{"name":"pin","value":1}}`)
	if once := hide(t, o, b).String(); hide(t, o, b).String() != once {
		t.Errorf("%s became %s", once, b.At(0))
	}
}

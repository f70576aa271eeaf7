package redact

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// The names that `detect` knows. Each counts as the last words of a longer name,
// and one with * even inside a word. The longest that fits decides.
var (
	credentialNames = indexOnce(map[sense]string{
		password: `*password *passwd *passphrase *passcode *pswd *passwrd *pasword pword passw psw *passwordhash *pwd pass_phrase identified_by mnemonic seed_phrase recovery_phrase
			*storepass *keypass *bindpw *rootpw *requirepass *masterauth *sshpass *passin *passout secure_string security_answer secret_answer
			db_pass user_pass admin_pass root_pass smtp_pass mail_pass auth_pass default_pass psk pre_shared_key
			*passwort *kennwort wachtwoord mot_de_passe senha contrasena contraseña пароль 密码 パスワード 비밀번호`,
		token: `*secret *token *apikey *accesskey *secretkey *privatekey *privkey *authkey *authorization *cookie cookies credential credentials cred creds
			pass pw jwt bearer passwords api_keys account_key master_key license_key licence_key signing_key encryption_key encrypt_key decryption_key
			session_key shared_key subscription_key client_key app_key application_key service_key admin_key deploy_key hmac_key crypto_key aes_key
			consumer_key secrets_key storage_key functions_key write_key unseal_key recovery_key product_key activation_key integration_key
			instrumentation_key validation_key ssh_key tls_key ssl_key webhook_key shared_access_signature amz_signature goog_signature hub_signature oauth_signature
			code_verifier client_assertion saml_response auth_string docker_config_json dockercfg basic_auth auth_user_info secret_id snmp_community community_string
			jsessionid phpsessid connect_sid`,
		maybe:     `auth secrets tokens community`,
		hint:      `login logon signin authenticate identified bind connect pdo net_use net_user setuser encrypt decrypt`,
		generated: `*key keys sig signature hmac salt pepper seed session *sessionid sess sid csrf xsrf code ticket pat sas license appid sonar_login invite magic_link reset verify`,
		code: `pin pin_code otp totp otp_code mfa_code 2fa_code sms_code auth_code authorization_code verification_code security_code recovery_code
			recovery_codes backup_code backup_codes reset_code access_code login_code one_time_code cvv cvc`,
		harmless: `page_token next_token continuation_token pagination_token cancellation_token sync_token resume_token idempotency_token client_request_token
			unexpected_token eos_token bos_token pad_token unk_token public_key_token per_token first_token max_tokens total_tokens oldpwd
			public_key pub_key host_key cache_key partition_key primary_key foreign_key sort_key hash_key range_key row_key shard_key
			idempotency_key object_key s3_key dedup_key message_key group_key lock_key kms_key gpg_key websocket_key
			error_code status_code exit_code tracking_code product_code`,
	})
	phoneNames = indexOnce(map[sense]string{
		phoneNumber: `*phone phones phone_number phone_no phone_num mobile mobile_number mobile_no cell tel fax fax_number msisdn contact_number caller_id`,
	})
)

// qualifiers may follow a name without changing what it holds, as in
// password_confirmation and SECRET_KEY_BASE. So may a number.
var qualifiers = wordSet(`confirmation confirm confirmed again repeat verify new old current previous value val hash hashed digest plain plaintext
	clear raw base b hex string str text data bytes pem json enc encrypted encoded header prod production staging dev test live primary secondary v sha`)

func wordSet(words string) func(word []byte) bool {
	set := sync.OnceValue(func() map[string]bool {
		set := map[string]bool{}
		for word := range strings.FieldsSeq(words) {
			set[word] = true
		}
		return set
	})
	return func(word []byte) bool {
		var lower [24]byte
		if len(word) > len(lower) {
			return false
		}
		for i, c := range word {
			lower[i] = c
			if upperCase[c] {
				lower[i] |= 0x20
			}
		}
		return set()[string(lower[:len(word)])]
	}
}

// An index holds many names by their last byte, the longest first.
type index struct {
	byLast [256][]name
	clues  []clue
}

func indexOnce(lists map[sense]string) func() *index {
	return sync.OnceValue(func() *index {
		x := &index{}
		for s, words := range lists {
			for word := range strings.FieldsSeq(words) {
				x.add(word, s)
			}
		}
		for _, same := range x.byLast {
			slices.SortFunc(same, func(a, b name) int { return len(b.text) - len(a.text) })
		}
		return x
	})
}

func (x *index) add(word string, s sense) {
	n, err := parseName(word)
	if err != nil {
		panic(err)
	}
	n.sense, n.before = s, max(n.before, otherWords)
	last := n.text[len(n.text)-1]
	x.byLast[last] = append(x.byLast[last], n)
	if s == harmless {
		return
	}
	// Many names share their last word, which makes for few clues.
	const telling = 3
	start := n.edgeBefore(len(n.text), wordEdge)
	if len(n.text)-start < telling || n.text[start] >= utf8.RuneSelf || commonEndings(n.text[start:]) {
		start = 0
	}
	c := clue{folded{n.text[start:], n.edges[start:]}, len(n.text) >= telling, true}
	x.clues = append(x.clues, c)
	if c.text[0] >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(c.text)
		for _, text := range [][]byte{bytes.ToUpper(c.text), append(bytes.ToUpper(c.text[:size]), c.text[size:]...)} {
			x.clues = append(x.clues, clue{folded{text, c.edges}, true, true})
		}
	}
}

var commonEndings = wordSet(`string response json number num`)

// senseOf returns what the name that ends f says. Its last key begins at key.
func (x *index) senseOf(f *folded, key int, inText bool) sense {
	const mostQualifiers = 3
	for end, n := len(f.text), 0; end > key && n <= mostQualifiers; n++ {
		same := x.byLast[f.text[end-1]]
		for i := range same {
			if t := same[i].text; (end < 2 || t[len(t)-2] == f.text[end-2] || f.has(end-2, inIndex)) && same[i].endsAt(f, end, inText) {
				return same[i].sense
			}
		}
		start := f.edgeBefore(end, wordEdge)
		if !digit[f.text[start]] && !qualifiers(f.text[start:end]) {
			break
		}
		end = start
	}
	return harmless
}

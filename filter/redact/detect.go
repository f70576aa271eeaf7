package redact

import "github.com/skidway/skidway/event/swar"

// A detector is one value of `detect`.
type detector struct {
	finders []*finder
	names   func() *index
}

var (
	jwtFinder    = &finder{findTokens, shortestToken, holding("eyJ")}
	bearerFinder = &finder{bearer.find, len("bearer x"), bearer.mayBeIn}
	urlFinder    = &finder{findURLPasswords, len("://:x@"), holding("://")}
)

// detectors lacks email, for which text is marked.
var detectors = map[string]detector{
	"card":         {finders: []*finder{{findCards, fewestCardDigits, mayHoldCard}}},
	"iban":         {finders: []*finder{{findIBANs, shortestIBAN, anyText}}},
	"phone":        {finders: []*finder{{findPhones, fewestPhoneDigits, anyText}}, names: phoneNames},
	"ip":           {finders: []*finder{{findIPv4, len("1.1.1.1"), mayHoldIPv4}, {findIPv6, len("::1"), mayHoldIPv6}}},
	"jwt":          {finders: []*finder{jwtFinder}},
	"bearer":       {finders: []*finder{bearerFinder}},
	"url_password": {finders: []*finder{urlFinder}},
	"credentials": {names: credentialNames, finders: []*finder{
		jwtFinder, bearerFinder, urlFinder,
		{basic.find, len("basic dTpw"), basic.mayBeIn},
		{findLogins, len("u:p@/"), holding("@")},
		{findPrivateKeys, len("BEGIN PRIVATE KEY"), anyText},
		{findIssuedTokens, shortestToken, anyText},
		{findPasswordHashes, shortestToken, holding("$")},
		{findCommands, len("7z -px"), anyText},
	}},
}

func holding(part string) func([]byte) bool {
	wanted := []byte(part)
	return func(text []byte) bool { return swar.Contains(text, wanted) }
}

// anyText is the mayBeIn of a finder that has no quicker test than to search.
func anyText([]byte) bool { return true }

package main

import (
	"github.com/skidway/skidway/broker/curve"
	"github.com/skidway/skidway/test/campaign/must"
)

// The key pairs are the published ones of ZeroMQ's manual, which protect nothing.
const (
	curveServerSecret, curveServerPublic = "JTKVSB%%)wK0E.X)V>+}o?pNmC{O&4W4b!Ni{Lh6", "rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7"
	curveClientSecret, curveClientPublic = "D:)Q[IlAW!ahhC2ac:9*A}h:p?([4%wOTJ%JR%cs", "Yne@$w-vo<fVvi]a<NY6T1ed:M$fCG*[IaLV{hID"

	curveClient = "curve = { secret_key = '" + curveClientSecret + "', server_key = '" + curveServerPublic + "' }"
	curveServer = "curve = { secret_key = '" + curveServerSecret + "', allow = '" + curveClientPublic + "' }"
)

// curveInputKeys returns what an input needs to receive from p's output.
func curveInputKeys(p protocol) string {
	if p.more == curveClient {
		return curveServer
	}
	return ""
}

func curveSink(p *post) {
	serveZeromq(p, must.Get((&curve.Options{SecretKey: curveServerSecret, Allow: []string{curveClientPublic}}).Keys()))
}

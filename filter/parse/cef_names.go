package parse

import (
	"fmt"
	"strings"
	"sync"

	"github.com/skidway/skidway/component"
)

type cefOptions struct {
	Names string `key:"names" default:"short" oneof:"short,logstash" help:"Whether extensions keep their keys, such as src, or get the full names that Logstash gives without ECS, such as sourceAddress."`
}

func (o *cefOptions) build(c clock) (component.Parser, error) {
	if o.Names == "logstash" {
		return &cef{commonTimes(c), longCEFHeader, longCEFNames()}, nil
	}
	return &cef{commonTimes(c), cefHeader, nil}, nil
}

var longCEFHeader = namesOf("cefVersion deviceVendor deviceProduct deviceVersion deviceEventClassId name severity")

// longCEFNames has the full name of each key that the format abbreviates.
var longCEFNames = sync.OnceValue(func() map[string][]byte {
	names := map[string][]byte{}
	for pair := range strings.FieldsSeq(`act=deviceAction app=applicationProtocol cat=deviceEventCategory cnt=baseEventCount dtz=deviceTimeZone
		dvc=deviceAddress dvchost=deviceHostName dvcmac=deviceMacAddress dvcpid=deviceProcessId end=endTime fname=fileName fsize=fileSize in=bytesIn
		msg=message out=bytesOut outcome=eventOutcome proto=transportProtocol request=requestUrl rt=deviceReceiptTime start=startTime
		src=sourceAddress dst=destinationAddress agt=agentAddress ahost=agentHostName aid=agentId amac=agentMacAddress art=agentReceiptTime
		at=agentType atz=agentTimeZone av=agentVersion catdt=categoryDeviceType mrt=managerReceiptTime`) {
		short, long, _ := strings.Cut(pair, "=")
		names[short] = []byte(long)
	}
	for short, long := range map[string]string{
		"host": "HostName", "lat": "Latitude", "long": "Longitude", "mac": "MacAddress", "ntdom": "NtDomain", "pid": "ProcessId",
		"priv": "UserPrivileges", "proc": "ProcessName", "pt": "Port", "uid": "UserId", "user": "UserName",
	} {
		names["s"+short], names["d"+short] = []byte("source"+long), []byte("destination"+long)
	}
	for short, long := range map[string]string{"c6a": "IPv6Address", "cfp": "FloatingPoint", "cn": "Number", "cs": "String"} {
		const mostCustom = 15
		for n := 1; n <= mostCustom; n++ {
			for _, suffix := range []string{"", "Label"} {
				names[fmt.Sprint(short, n, suffix)] = fmt.Append(nil, "deviceCustom", long, n, suffix)
			}
		}
	}
	return names
})

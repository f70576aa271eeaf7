package kubernetes

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skidway/skidway/event"
)

// A podObject is the parts of the API's Pod that are used.
type podObject struct {
	Metadata struct {
		Namespace, Name, UID, ResourceVersion string
		CreationTimestamp                     time.Time
		Labels, Annotations                   map[string]string
		OwnerReferences                       []struct {
			Kind, Name string
			Controller bool
		}
	}
	Spec struct {
		NodeName                                        string
		Containers, InitContainers, EphemeralContainers []container
	}
}

type container struct{ Name, Image string }

// A pod is what is kept of a podObject. It never changes.
type pod struct {
	namespace, name, uid string
	// logUID is the UID in its logs' paths.
	logUID     string
	containers []container
	// members is its description up to the image, each member followed by a comma.
	members []byte
}

const (
	// mirrorAnnotation holds the kubelet's own UID for a static pod, which the API
	// server knows under another.
	mirrorAnnotation = "kubernetes.io/config.mirror"
	// maxDescription bounds what a pod's author can have added to each of its events.
	maxDescription = 8 << 10
	maxImage       = 1 << 10
)

func newPod(o *podObject, annotations []string) *pod {
	m := &o.Metadata
	p := &pod{
		namespace: m.Namespace, name: m.Name, uid: m.UID, logUID: cmp.Or(m.Annotations[mirrorAnnotation], m.UID),
		containers: slices.Concat(o.Spec.Containers, o.Spec.InitContainers, o.Spec.EphemeralContainers),
	}
	tooLong := func(c container) bool { return len(c.Image) > maxImage }
	d := description{json: []byte("{"), truncated: slices.ContainsFunc(p.containers, tooLong)}
	p.containers = slices.DeleteFunc(p.containers, tooLong)
	d.add("uid", m.UID)
	d.add("node", o.Spec.NodeName)
	if kind, name := o.owner(); kind != "" {
		d.addObject("owner", map[string]string{"kind": kind, "name": name})
	}
	d.addObject("labels", m.Labels)
	listed := maps.Clone(m.Annotations)
	maps.DeleteFunc(listed, func(key, _ string) bool { return !slices.Contains(annotations, key) })
	d.addObject("annotations", listed)
	if d.truncated {
		d.json = append(d.json, `"truncated":true,`...)
	}
	p.members = slices.Clone(d.json) // without the spare capacity
	return p
}

// appendJSON appends the description for one of the pod's containers.
func (p *pod) appendJSON(dst, container []byte) []byte {
	dst = append(dst, p.members...)
	for _, c := range p.containers {
		if c.Name == string(container) {
			dst = append(event.AppendQuoted(append(dst, `"image":`...), []byte(c.Image)), ',')
			break
		}
	}
	return event.CloseJSON(dst, '}')
}

// A description is JSON that leaves out the members for which it has no room.
type description struct {
	json      []byte
	truncated bool
}

func (d *description) add(key, value string) {
	longer := append(event.AppendQuoted(d.json, []byte(key)), ':')
	longer = append(event.AppendQuoted(longer, []byte(value)), ',')
	if len(longer) > maxDescription {
		d.truncated = true
		return
	}
	d.json = longer
}

func (d *description) addObject(key string, members map[string]string) {
	if len(members) == 0 {
		return
	}
	d.json = append(event.AppendQuoted(d.json, []byte(key)), ":{"...)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		d.add(name, members[name])
	}
	d.json = append(event.CloseJSON(d.json, '}'), ',')
}

// owner returns the pod's controller, or the Deployment or CronJob behind that if the
// controller's name shows it. To ask the API server would take more rights.
func (o *podObject) owner() (kind, name string) {
	for _, ref := range o.Metadata.OwnerReferences {
		if !ref.Controller {
			continue
		}
		dash := strings.LastIndexByte(ref.Name, '-')
		switch suffix := ref.Name[dash+1:]; {
		case dash > 0 && ref.Kind == "ReplicaSet" && suffix == o.Metadata.Labels["pod-template-hash"]:
			return "Deployment", ref.Name[:dash]
		case dash > 0 && ref.Kind == "Job" && isScheduledTime(suffix, o.Metadata.CreationTimestamp):
			return "CronJob", ref.Name[:dash]
		}
		return ref.Kind, ref.Name
	}
	return "", ""
}

// isScheduledTime reports whether a Job's suffix is what a CronJob gives: the minutes
// from 1970 to the time at which it was due. A date, as in backup-20260304, is far off.
func isScheduledTime(suffix string, created time.Time) bool {
	const clockSkew, longestDelay = 60, 30 * 24 * 60 // in minutes
	due, err := strconv.ParseUint(suffix, 10, 32)
	delay := created.Unix()/60 - int64(due)
	return err == nil && delay >= -clockSkew && delay <= longestDelay
}

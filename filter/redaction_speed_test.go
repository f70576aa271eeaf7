package filter_test

// The detectors that know names join the workloads of speed_test.go.
func init() {
	workloads = append(workloads,
		workload{"credentials", rules(`type="redact", detect="credentials"`), order},
		workload{"personal", rules(`type="redact", detect=["email","phone","card","iban","ip"]`), order})
}

package main

import "testing"

func TestReportFormatFollowsTheFileName(t *testing.T) {
	for file, want := range map[string]string{
		"": "text", "q4.txt": "text", "report-2026.10": "text", "Q4.CSV": "csv", "q4.htm": "html", "q4.json": "json", "q4.oscal.json": "oscal",
		"q4.pdf": "", "q4.xlsx": "",
	} {
		if q, err := (&reportFlags{output: file}).question(); q.Format.Name != want || (err != nil) != (want == "") {
			t.Errorf("%q: format %q, error %v", file, q.Format.Name, err)
		}
	}
}

func TestFailUnderIsAPercentage(t *testing.T) {
	for text, valid := range map[string]bool{"98.5": true, "98.5%": true, "101": false, "-1": false, "NaN": false, "98,5": false} {
		var flags reportFlags
		if err := flags.setFailUnder(text); (err == nil) != valid || valid && flags.failUnder != 98.5 {
			t.Errorf("%q: %g, error %v", text, flags.failUnder, err)
		}
	}
}

package inventory

import (
	"encoding/csv"
	"io"
	"slices"
	"strings"
	"unicode"
)

// The headings that we know, best first, as headingKey spells them.
var (
	serialHeadings = []string{
		"serialnumber", "serial", "serialno", "deviceserialnumber", "hardwareserial", "hardwareserialnumber", "servicetag", "sn",
		"serialnumber0", "biosserialnumber", "systemserialnumber", "hardwareinfoserialnumber", "hardwareoverviewserialnumber",
		"seriennummer", "numérodesérie", "númerodeserie", "númerodesérie", "numerodiserie", "serienummer", "シリアル番号",
	}
	nameHeadings = []string{
		"devicename", "computername", "hostname", "machinename", "generalname", "generaldevicename", "endpointname", "systemname",
		"netbiosname", "netbiosname0", "devicefriendlyname", "friendlyname", "displayname", "name", "name0", "computer", "device", "host",
		"gerätename", "nomdelappareil", "nombredeldispositivo", "nombrededispositivo", "nomedodispositivo", "nomedispositivo", "apparaatnaam", "デバイス名", "コンピュータ名",
	}
	ownerHeadings = []string{
		"owner", "deviceowner", "owneremail", "assignedto", "assigneduser", "primaryuserupn", "primaryuseremailaddress", "primaryuser", "userprincipalname",
		"emailaddress", "email", "useremail", "deviceuseremail", "userandlocationemail", "username", "userandlocationusername", "user", "deviceuser",
		"usernames", "registeredowners", "primaryuserdisplayname", "userdisplayname", "fullname",
		"besitzer", "benutzer", "benutzername", "propriétaire", "utilisateur", "propietario", "usuario", "proprietário", "usuário", "proprietario", "utente",
		"eigenaar", "gebruiker", "所有者", "ユーザー",
	}
)

func headingKey(cell string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, nameKey(cell))
}

// absent is the index of a column that the file lacks.
const absent = -1

// header says how to read the rows below it.
type header struct {
	separator    rune
	cells        []string
	name, serial int
	owner        int
	kinds        kindColumns
}

// parseHeader reads a line as a header, with the separator that reveals most columns that we know.
func parseHeader(line string) (best header) {
	best = header{name: absent, serial: absent}
	for _, separator := range ",;\t|" {
		cells, _ := newCSVReader(strings.NewReader(line), separator).Read() // a line that is no CSV has no cells
		keys := make([]string, len(cells))
		for i, cell := range cells {
			keys[i] = headingKey(cell)
		}
		h := header{separator, cells, column(keys, nameHeadings), column(keys, serialHeadings), column(keys, ownerHeadings), findKindColumns(cells)}
		if h.known() > best.known() || h.known() == best.known() && len(cells) > len(best.cells) {
			best = h
		}
	}
	return best
}

func column(keys, headings []string) int {
	for _, heading := range headings {
		if i := slices.Index(keys, heading); i != absent {
			return i
		}
	}
	return absent
}

// known counts the identifying columns.
func (h header) known() int { return min(h.name+1, 1) + min(h.serial+1, 1) }

// repeatedIn reports whether a row is the header again, as in two exports joined together.
func (h header) repeatedIn(row []string) bool {
	i := max(h.name, h.serial)
	return i < len(row) && strings.EqualFold(strings.Trim(row[i], "\ufeff\" "), strings.TrimSpace(h.cells[i]))
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes, reader.ReuseRecord = separator, -1, true, true
	reader.TrimLeadingSpace = separator != '\t'
	return reader
}

package dashboard

import "strconv"

const pageSize = 50

// pager places one page in a list.
type pager struct {
	Number                int64
	Pages                 int64 // 0 if that is unknown
	First, Previous, Next string
}

// offset returns the first row of the page that a value of the query asks for, or of the last page if that is past the end.
func (v *visit) offset(name string, rows int) int {
	return int(min(v.number(name, 1)-1, int64(max(rows-1, 0)/pageSize))) * pageSize
}

func (v *visit) pager(name string, rows int) pager {
	p := pager{Number: int64(v.offset(name, rows)/pageSize + 1), Pages: int64(rows+pageSize-1) / pageSize}
	if p.Number > 1 {
		p.Previous = v.with(name, p.Number-1)
	}
	if p.Number < p.Pages {
		p.Next = v.with(name, p.Number+1)
	}
	return p
}

// cursorPager places a page in a list of unknown length. next holds the values of the query that start the page after it.
func (v *visit) cursorPager(more bool, next map[string]int64) pager {
	p, first, following := pager{Number: min(v.number("page", 1), 1e6)}, v.URL.Query(), v.URL.Query()
	next["page"] = p.Number + 1
	for name, value := range next {
		first.Del(name)
		following.Set(name, strconv.FormatInt(value, 10))
	}
	if p.Number > 1 {
		p.First = "?" + first.Encode()
	}
	if more {
		p.Next = "?" + following.Encode()
	}
	return p
}

// with returns this page's relative address, with one value of its query changed.
func (v *visit) with(name string, value int64) string {
	query := v.URL.Query()
	query.Set(name, strconv.FormatInt(value, 10))
	return "?" + query.Encode()
}

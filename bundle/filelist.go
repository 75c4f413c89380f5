package bundle

// entry is a file on a page. One without chunks is a single object, or none if it is empty.
type entry struct {
	File
	Chunks []Object `json:"chunks,omitempty"`
}

// fileList is the pages of a bundle, and what they list.
type fileList struct {
	pages        []Object
	pageContents [][]byte
	files        []File
	objects      [][]Object // of each of files
}

func readFileList(pages []Object, contents [][]byte) (*fileList, error) {
	list := new(fileList)
	for i, page := range pages {
		var entries []entry
		if err := decode("bundle's file list", contents[i], &entries); err != nil {
			return nil, err
		}
		if err := list.addPage(page, contents[i], entries); err != nil {
			return nil, err
		}
	}
	return list, checkFiles(list.files)
}

func (l *fileList) addPage(page Object, content []byte, entries []entry) error {
	l.pages, l.pageContents = append(l.pages, page), append(l.pageContents, content)
	for _, e := range entries {
		objects := append([]Object(nil), e.Chunks...)
		if len(objects) == 0 && e.Size != 0 {
			objects = []Object{{SHA256: e.SHA256, Size: e.Size}}
		}
		if err := checkObjects(objects); err != nil {
			return err
		}
		if TotalSize(objects) != e.Size {
			return malformed("the chunks of %q do not add up to its size", e.Path)
		}
		for i := range objects {
			objects[i].Page = page.SHA256
		}
		l.files, l.objects = append(l.files, e.File), append(l.objects, objects)
	}
	return nil
}

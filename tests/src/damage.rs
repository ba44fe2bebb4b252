use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::Home;

/// What a failing disk or a careless copy does to the store's file.
#[derive(Clone, Copy, Debug)]
pub enum Damage {
    /// Zeroes a page in the middle of this table or index.
    Page(&'static str),
    Header,
    /// Cuts the file off in the middle of the records.
    Truncated,
    Emptied,
}

impl Damage {
    pub const EVERY_KIND: [Self; 4] = [Self::Page("items"), Self::Header, Self::Truncated, Self::Emptied];

    pub fn inflict(self, home: &Home) {
        let file = File::options().write(true).open(home.file()).unwrap();
        match self {
            Self::Page(table) => {
                let pages = leaves(home, table);
                let (offset, size) = pages[pages.len() / 2];
                file.write_all_at(&vec![0; size], offset)
            }
            Self::Header => file.write_all_at(&[0; 100], 0),
            Self::Truncated => {
                let pages = leaves(home, "items");
                file.set_len(pages[pages.len() * 2 / 3].0)
            }
            Self::Emptied => file.set_len(0),
        }
        .unwrap();
    }
}

/// The offset and size of each page that holds rows.
fn leaves(home: &Home, table: &str) -> Vec<(u64, usize)> {
    let database = home.database();
    let query = "SELECT (pageno - 1) * pgsize, pgsize FROM dbstat WHERE name = ? AND pagetype = 'leaf'";
    let mut query = database.prepare(query).unwrap();
    query.query_map([table], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}

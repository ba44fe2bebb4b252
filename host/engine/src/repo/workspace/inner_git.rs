//! The repository that a command finds in its tree. It is made anew each time, and the host never reads it.
//!
//! It borrows the user's objects, and has copies of their branches and tags. It has no remote, hook or credential.

use std::fs;
use std::io;
use std::path::Path;
use std::time::Duration;

use super::files;
use super::mirror::{Mirror, pattern_for};
use crate::base::failure::{At, Result};

/// The tree's `.git` holds only a head and an index, since the user's objects are shown at their own path in it.
fn write(mirror: &Mirror, head: &str, refs: &[u8], spared: &[String]) -> io::Result<()> {
    let (own, common, source) = (mirror.directory.join(".git"), mirror.inner_git(), &mirror.source);
    files::remove_now(&own)?;
    fs::create_dir(&own)?;
    for directory in ["objects/info", "refs", "info"] {
        fs::create_dir_all(common.join(directory))?;
    }
    let line = |path: &Path| format!("{}\n", path.display());
    fs::write(own.join("commondir"), line(&common))?;
    for directory in [&own, &common] {
        fs::write(directory.join("HEAD"), format!("{head}\n"))?;
    }
    fs::write(common.join("objects/info/alternates"), mirror.objects().iter().map(|it| line(it)).collect::<String>())?;
    fs::write(common.join("packed-refs"), refs)?;

    let mut config = match source.object_format.as_str() {
        "sha1" => vec!["[core]".into()],
        format => vec![format!("[extensions]\nobjectFormat = {format}\n[core]\nrepositoryFormatVersion = 1")],
    };
    let core =
        source.settings.iter().filter_map(|(key, value)| Some(format!("{} = {value}", key.strip_prefix("core.")?)));
    config.extend(core.chain(["[submodule]\nactive = .\n[gc]\nauto = 0\n".into()]));
    fs::write(common.join("config"), config.join("\n"))?;
    for name in ["shallow", "info/attributes"].into_iter().filter(|name| source.common.join(name).is_file()) {
        fs::copy(source.common.join(name), common.join(name))?;
    }
    let mut excluded = vec![fs::read_to_string(source.common.join("info/exclude")).unwrap_or_default()];
    excluded.extend(spared.iter().map(|path| pattern_for(path)));
    fs::write(common.join("info/exclude"), excluded.join("\n"))?;

    // git reads again any file that is as new as its index, and here it has no filter to read it with.
    let written = fs::metadata(mirror.index())?.modified()?;
    fs::copy(mirror.index(), own.join("index"))?;
    fs::File::options().write(true).open(own.join("index"))?.set_modified(written + Duration::from_secs(1))
}

pub async fn make(mirror: &Mirror, head: &str, refs: &[u8], spared: &[String]) -> Result {
    let (mirror, head, refs, spared) = (mirror.clone(), head.to_owned(), refs.to_vec(), spared.to_vec());
    tokio::task::spawn_blocking(move || write(&mirror, &head, &refs, &spared).at(&mirror.directory)).await?
}

//! A sparse checkout can hide what an earlier init committed. Clients need those files, and init must not write over them.

use std::collections::BTreeSet;
use std::path::Path;

use docket_engine::base::failure::{Failure, Result};
use docket_engine::repo::Git;

use super::{CONFIG, Plan, Site};

impl Site {
    async fn git_setting(&self, arguments: &[&str]) -> Result<String> {
        Git::at(&self.root).args(["config"]).args(arguments).also_accepting(1).text().await
    }

    async fn is_sparse(&self) -> Result<bool> {
        Ok(self.place.repository.is_some() && self.git_setting(&["--bool", "core.sparseCheckout"]).await? == "true")
    }

    /// Brings files into the checkout. Says so, if that changed it.
    async fn widen(&self, files: Vec<String>) -> Result<Option<String>> {
        let is_cone = self.git_setting(&["--bool", "core.sparseCheckoutCone"]).await? == "true";
        let pattern = |file: String| {
            if is_cone {
                file.rsplit_once('/').map(|(directory, _)| directory.into())
            } else {
                Some(format!("/{file}"))
            }
        };
        let listed = Git::at(&self.root).args(["sparse-checkout", "list"]).text().await?;
        let is_new = |pattern: &String| !listed.lines().any(|line| Path::new(pattern).starts_with(line));
        let patterns = Vec::from_iter(BTreeSet::from_iter(files.into_iter().filter_map(pattern).filter(is_new)));
        if patterns.is_empty() {
            return Ok(None);
        }
        Git::at(&self.root).args(["sparse-checkout", "add"]).args(&patterns).run().await?;
        Ok(Some(format!("Your sparse checkout now has {} too, for Docket's files.", patterns.join(", "))))
    }

    /// The site once it shows every committed file that init may edit, with a word for the user if it did not.
    pub async fn with_hidden_files(self, is_dry_run: bool) -> Result<(Self, Option<String>)> {
        if !self.is_sparse().await? {
            return Ok((self, None));
        }
        let pieces = self.pieces(None);
        let hooks = self.git_setting(&["core.hooksPath"]).await?;
        let hooks = Some(hooks.trim_end_matches("/_"))
            .filter(|path| !path.is_empty() && !path.starts_with(['/', '~']) && !path.contains(".."));
        let paths = pieces.iter().filter_map(|piece| piece.path.strip_prefix(&self.root).ok());
        let paths = paths.chain([CONFIG].into_iter().chain(hooks).map(Path::new));
        let tagged = Git::at(&self.root).args(["ls-files", "-t", "-z", "--"]).args(paths).text().await?;
        let hidden: Vec<_> = tagged.split('\0').filter_map(|line| line.strip_prefix("S ")).map(String::from).collect();
        if let Some(file) = hidden.first().filter(|_| is_dry_run) {
            let message = format!("Your sparse checkout hides {file}, so the changes cannot be shown.");
            return Err(Failure::invalid(message, "Without --dry-run, init first adds its files to the checkout."));
        }
        let said = self.widen(hidden).await?;
        Ok((Self::around(self.home, &self.root)?, said))
    }

    /// Git would not add a new file outside the checkout.
    pub async fn keep_in_sparse_checkout(&self, plan: &Plan) -> Result<Option<String>> {
        if !self.is_sparse().await? {
            return Ok(None);
        }
        let written = plan.files.iter().filter(|file| file.new.is_some());
        let inside = written.filter_map(|file| file.path.strip_prefix(&self.root).ok());
        let files =
            inside.filter(|path| !path.starts_with(".git")).map(|path| path.to_string_lossy().replace('\\', "/"));
        self.widen(files.collect()).await
    }
}

//! What the gate asks the policy.

use crate::base::failure::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum BranchClass {
    Protected,
    /// Commits on it are free, and its pushes are judged.
    Side,
    Free,
}

/// The policy's `classify`: a topic and values give as many answers.
pub type Classify<'a> = &'a dyn Fn(&str, &[String]) -> Result<Vec<String>>;

pub struct Rules<'a> {
    pub classify: Classify<'a>,
    /// As `refs/heads/NAME`.
    pub default_branches: Vec<String>,
}

impl Rules<'_> {
    pub fn exempts(&self, path: &str) -> Result<bool> {
        Ok((self.classify)("gate", &[path.into()])? == ["exempt"])
    }

    /// `names` are full, as in `refs/heads/main`. What is no branch is judged like a side branch.
    pub fn classes(&self, names: &[String]) -> Result<Vec<BranchClass>> {
        let mut answers = (self.classify)("branch", names)?;
        for (name, answer) in names.iter().zip(&mut answers).filter(|(name, _)| self.default_branches.contains(name)) {
            *answer = (self.classify)("default-branch", std::slice::from_ref(name))?.concat();
        }
        let class = |(name, answer): (&String, String)| match answer.as_str() {
            _ if !name.starts_with("refs/heads/") => BranchClass::Side,
            "side" => BranchClass::Side,
            "free" => BranchClass::Free,
            _ => BranchClass::Protected,
        };
        Ok(names.iter().zip(answers).map(class).collect())
    }
}

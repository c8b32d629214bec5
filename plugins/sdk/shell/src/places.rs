//! Where a shell may be, after the changes of folder that may or may not have happened.

use crate::{Folders, Word, paths};

/// Each `cd` that may fail can double them.
const MAX_PLACES: usize = 16;

/// One possibility. `None` is a folder that the text does not tell.
#[derive(Clone, Default, PartialEq)]
struct Place {
    current: Option<String>,
    /// Where `cd -` goes.
    previous: Option<String>,
    /// Where `popd` goes.
    stack: Vec<Option<String>>,
}

/// Every possibility. There is none at a point that the shell cannot reach.
#[derive(Clone, Default, PartialEq)]
pub struct Places(Vec<Place>);

/// Where the shell may be after a command, by its exit status.
#[derive(Default)]
pub struct Ends {
    pub success: Places,
    pub failure: Places,
}

impl Ends {
    pub fn unmoved(places: &Places) -> Self {
        Self { success: places.clone(), failure: places.clone() }
    }

    pub fn add(&mut self, other: &Self) {
        self.success.add(&other.success);
        self.failure.add(&other.failure);
    }

    pub fn either(&self) -> Places {
        let mut all = self.success.clone();
        all.add(&self.failure);
        all
    }
}

impl Places {
    pub fn at(folder: &str) -> Self {
        Self(vec![Place { current: Some(folder.into()), ..Place::default() }])
    }

    pub fn unknown() -> Self {
        Self(vec![Place::default()])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, other: &Self) {
        for place in &other.0 {
            self.insert(place.clone());
        }
    }

    fn insert(&mut self, place: Place) {
        if !self.0.contains(&place) {
            self.0.push(place);
        }
        if self.0.len() > MAX_PLACES {
            *self = Self::unknown();
        }
    }

    pub fn folders(&self) -> Folders {
        self.0.iter().map(|place| place.current.clone()).collect()
    }

    /// Where a program starts that is told to work in a folder.
    pub fn inside(&self, folder: &Word) -> Self {
        Self(self.0.iter().map(|place| Place { current: place.locate(folder), ..Place::default() }).collect())
    }
}

impl Place {
    fn locate(&self, folder: &Word) -> Option<String> {
        if !folder.literal {
            None
        } else if folder.from_home {
            paths::real(&folder.text)
        } else if folder.is_absolute() {
            Some(paths::logical(&folder.text))
        } else {
            Some(paths::logical(&format!("{}/{}", self.current.as_ref()?, folder.text)))
        }
    }
}

/// Follows `mkdir`, `cd`, `pushd` and `popd`.
#[derive(Default)]
pub struct Navigator {
    /// Folders that are not there yet, but will be.
    made: Vec<String>,
}

impl Navigator {
    pub fn make_folders(&mut self, arguments: &[Word], places: &Places) -> Ends {
        let with_parents = arguments.iter().any(|word| word.text == "--parents" || has_flag(word, 'p'));
        let mut ends = Ends { success: places.clone(), failure: Places::default() };
        for name in arguments.iter().filter(|word| !word.text.starts_with('-')) {
            for place in &places.0 {
                match place.locate(name) {
                    Some(folder) if with_parents || !self.exists(&folder) && self.exists(paths::parent(&folder)) => {
                        self.made.push(folder);
                    }
                    _ => ends.failure.insert(place.clone()),
                }
            }
        }
        ends
    }

    pub fn change_folder(&self, program: &str, arguments: &[Word], places: &Places) -> Ends {
        let target = arguments.iter().find(|word| word.text == "-" || !word.text.starts_with('-'));
        let follows_links = arguments.iter().any(|word| has_flag(word, 'P'));
        let mut ends = Ends::default();
        for place in &places.0 {
            let mut stack = place.stack.clone();
            let mut current = match (program, target) {
                ("popd", None) => stack.pop().flatten(),
                ("cd", None) => paths::real("~"),
                (_, Some(word)) if word.text == "-" => place.previous.clone(),
                (_, Some(word)) if !word.text.starts_with('+') => place.locate(word),
                // The stack is turned.
                _ => {
                    stack.clear();
                    None
                }
            };
            if follows_links {
                current = current.as_deref().and_then(paths::real);
            }
            if program == "pushd" {
                stack.push(place.current.clone());
            }
            if !current.as_ref().is_some_and(|folder| self.exists(folder)) {
                ends.failure.insert(place.clone());
            }
            ends.success.insert(Place { current, previous: place.current.clone(), stack });
        }
        ends
    }

    fn exists(&self, folder: &str) -> bool {
        let is_or_holds =
            |made: &String| made.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        self.made.iter().any(is_or_holds) || paths::is_folder(folder)
    }
}

fn has_flag(word: &Word, letter: char) -> bool {
    word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains(letter)
}

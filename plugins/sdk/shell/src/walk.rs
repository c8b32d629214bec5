//! Follows a command's syntax tree, and the folders that it may be in.

use brush_parser::ast::{
    self, AndOr, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand as Compound, CompoundList,
    ExtendedTestExpr as Test, IoFileRedirectKind as Kind, IoFileRedirectTarget as Target, IoRedirect, Pipeline,
    RedirectList, SeparatorOperator,
};
use launcher_sdk::questions;

use crate::wrappers::{self, Inner};
use crate::{Folders, Survey, Word, syntax, words};

const MAX_NESTING: usize = 32;
const MAX_FOLDERS: usize = 16;

type Outcome<T = ()> = Result<T, String>;

pub struct Walker {
    pub survey: Survey,
    folders: Folders,
    /// Where the shell stays if a `cd` to a folder that is not there yet fails.
    if_cd_failed: Folders,
    /// What the command before a pipe prints, if it is `echo` or `cat`.
    piped: Vec<Stdin>,
    depth: usize,
}

enum Stdin {
    Text(String),
    File(Word),
}

fn union(a: Folders, b: Folders) -> Folders {
    let mut all = [a?, b?].concat();
    all.sort();
    all.dedup();
    (all.len() <= MAX_FOLDERS).then_some(all)
}

impl Walker {
    pub fn new(cwd: &str) -> Self {
        Self {
            survey: Survey::default(),
            folders: Some(vec![cwd.into()]),
            if_cd_failed: Some(Vec::new()),
            piped: Vec::new(),
            depth: 0,
        }
    }

    pub fn script(&mut self, script: &str) -> Outcome {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            return Err(syntax::TOO_DEEP.into());
        }
        let program = syntax::parse(script)?;
        program.complete_commands.iter().try_for_each(|list| self.list(list))?;
        self.depth -= 1;
        Ok(())
    }

    /// Runs in a process of its own, whose changes of folder end with it.
    fn apart(&mut self, walk: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        let before = (self.folders.clone(), self.if_cd_failed.clone());
        walk(self)?;
        (self.folders, self.if_cd_failed) = before;
        Ok(())
    }

    /// May or may not run.
    fn maybe(&mut self, list: &CompoundList) -> Outcome {
        let before = self.folders.clone();
        self.list(list)?;
        self.folders = union(before, self.folders.take());
        Ok(())
    }

    /// May run any number of times, each from where the last one ended.
    fn repeated(&mut self, walk: impl Fn(&mut Self) -> Outcome) -> Outcome {
        let before = self.folders.clone();
        walk(self)?;
        if self.folders != before {
            self.folders = None;
            walk(self)?;
            self.folders = None;
        }
        Ok(())
    }

    fn list(&mut self, list: &CompoundList) -> Outcome {
        for ast::CompoundListItem(chain, separator) in &list.0 {
            let walk = |walker: &mut Self| {
                walker.pipeline(&chain.first)?;
                // Wherever the chain may have stopped.
                let mut stops = Some(Vec::new());
                for link in &chain.additional {
                    stops = union(stops, walker.folders.clone());
                    if let AndOr::Or(_) = link {
                        walker.folders = union(stops.clone(), walker.if_cd_failed.clone());
                    }
                    let (AndOr::And(pipeline) | AndOr::Or(pipeline)) = link;
                    walker.pipeline(pipeline)?;
                }
                walker.folders = union(union(stops, walker.folders.take()), walker.if_cd_failed.replace(Vec::new()));
                Ok(())
            };
            if matches!(separator, SeparatorOperator::Async) { self.apart(walk)? } else { walk(self)? }
        }
        Ok(())
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Outcome {
        self.piped.clear();
        match &pipeline.seq[..] {
            [only] => self.command(only),
            several => several.iter().try_for_each(|command| self.apart(|walker| walker.command(command))),
        }
    }

    fn command(&mut self, command: &Command) -> Outcome {
        match command {
            Command::Simple(simple) => self.simple(simple),
            Command::Compound(compound, redirects) => self.redirects(redirects).and_then(|()| self.compound(compound)),
            Command::ExtendedTest(test, redirects) => self.redirects(redirects).and_then(|()| self.test(&test.expr)),
            Command::Function(function) => self
                .redirects(&function.body.1)
                .and_then(|()| self.repeated(|walker| walker.compound(&function.body.0))),
        }
    }

    fn compound(&mut self, compound: &Compound) -> Outcome {
        match compound {
            Compound::Arithmetic(sum) => self.expand(&sum.expr.value, true).map(drop),
            Compound::ArithmeticForClause(clause) => self.repeated(|walker| walker.list(&clause.body.list)),
            Compound::BraceGroup(group) => self.list(&group.list),
            Compound::Subshell(subshell) => self.apart(|walker| walker.list(&subshell.list)),
            Compound::Coprocess(coprocess) => self.apart(|walker| walker.command(&coprocess.body)),
            Compound::ForClause(clause) => {
                clause.values.iter().flatten().try_for_each(|value| self.word(value).map(drop))?;
                self.repeated(|walker| walker.list(&clause.body.list))
            }
            Compound::WhileClause(clause) | Compound::UntilClause(clause) => {
                self.repeated(|walker| walker.list(&clause.0).and_then(|()| walker.list(&clause.1.list)))
            }
            Compound::CaseClause(clause) => {
                self.word(&clause.value)?;
                clause.cases.iter().filter_map(|case| case.cmd.as_ref()).try_for_each(|list| self.maybe(list))
            }
            Compound::IfClause(clause) => {
                let others =
                    clause.elses.iter().flatten().flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then].into_iter().chain(others).try_for_each(|list| self.maybe(list))
            }
        }
    }

    fn test(&mut self, test: &Test) -> Outcome {
        match test {
            Test::And(a, b) | Test::Or(a, b) => self.test(a).and_then(|()| self.test(b)),
            Test::Not(inner) | Test::Parenthesized(inner) => self.test(inner),
            Test::UnaryTest(_, word) => self.word(word).map(drop),
            Test::BinaryTest(_, a, b) => self.word(a).and_then(|_| self.word(b)).map(drop),
        }
    }

    fn word(&mut self, word: &ast::Word) -> Outcome<Word> {
        self.expand(&word.value, false)
    }

    fn expand(&mut self, source: &str, here_document: bool) -> Outcome<Word> {
        let (word, commands) = words::read(source, here_document)?;
        commands.iter().try_for_each(|command| self.apart(|walker| walker.script(command)))?;
        Ok(word)
    }

    fn redirects(&mut self, redirects: &Option<RedirectList>) -> Outcome {
        redirects.iter().flat_map(|list| &list.0).try_for_each(|redirect| self.redirect(redirect).map(drop))
    }

    /// Returns what it gives to stdin, if anything.
    fn redirect(&mut self, redirect: &IoRedirect) -> Outcome<Option<Stdin>> {
        let target = match redirect {
            IoRedirect::HereDocument(_, document) if document.requires_expansion => {
                return Ok(Some(Stdin::Text(self.expand(&document.doc.value, true)?.text)));
            }
            IoRedirect::HereDocument(_, document) => return Ok(Some(Stdin::Text(document.doc.value.clone()))),
            IoRedirect::HereString(_, word) => return Ok(Some(Stdin::Text(self.word(word)?.text))),
            IoRedirect::File(_, _, Target::Fd(_)) => return Ok(None),
            IoRedirect::File(_, _, Target::ProcessSubstitution(_, inner)) => {
                return self.apart(|walker| walker.list(&inner.list)).map(|()| None);
            }
            IoRedirect::File(
                _,
                Kind::Read | Kind::DuplicateInput,
                Target::Filename(word) | Target::Duplicate(word),
            ) => {
                return Ok(Some(Stdin::File(self.word(word)?)));
            }
            // `>&2` and `>&-` name a descriptor, but `>&name` a file.
            IoRedirect::File(_, _, Target::Duplicate(word))
                if word.value.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') =>
            {
                return Ok(None);
            }
            IoRedirect::File(_, _, Target::Filename(word) | Target::Duplicate(word))
            | IoRedirect::OutputAndError(word, _) => self.word(word)?,
        };
        self.survey.writes.push((target, self.folders.clone()));
        Ok(None)
    }

    fn simple(&mut self, command: &ast::SimpleCommand) -> Outcome {
        let (mut words, mut stdin) = (Vec::new(), std::mem::take(&mut self.piped));
        words.extend(command.word_or_name.as_ref().map(|name| self.word(name)).transpose()?);
        let before = command.prefix.iter().flat_map(|prefix| &prefix.0).map(|item| (item, false));
        for (item, is_argument) in
            before.chain(command.suffix.iter().flat_map(|suffix| &suffix.0).map(|item| (item, true)))
        {
            match item {
                Item::IoRedirect(redirect) => stdin.extend(self.redirect(redirect)?),
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    words.extend(Some(self.word(word)?).filter(|_| is_argument))
                }
                Item::ProcessSubstitution(_, inner) => self.apart(|walker| walker.list(&inner.list))?,
            }
        }
        self.run(&words, &stdin)?;
        self.piped = match words.split_first() {
            Some((program, files)) if program.name() == "cat" => {
                stdin.into_iter().chain(files.iter().cloned().map(Stdin::File)).collect()
            }
            Some((program, [text])) if ["echo", "printf"].contains(&program.name()) => {
                vec![Stdin::Text(text.text.clone())]
            }
            _ => Vec::new(),
        };
        Ok(())
    }

    fn run(&mut self, words: &[Word], stdin: &[Stdin]) -> Outcome {
        let Some((program, arguments)) = words.split_first() else { return Ok(()) };
        self.survey.runs.push((words.to_vec(), self.folders.clone()));
        match (program.text.as_str(), wrappers::inner(words)) {
            ("cd" | "pushd" | "popd", _) => {
                self.change_folder(arguments.iter().find(|word| !word.text.starts_with('-')))
            }
            (_, Inner::Command(inner)) => self.run(inner, stdin)?,
            ("eval", Inner::Script(script)) => self.script(&script)?,
            (_, Inner::Script(script)) => self.apart(|walker| walker.script(&script))?,
            (_, Inner::Stdin) => stdin.iter().try_for_each(|source| match source {
                Stdin::Text(script) => self.apart(|walker| walker.script(script)),
                Stdin::File(file) => self.run(std::slice::from_ref(file), &[]),
            })?,
            (_, Inner::Nothing) => {}
        }
        Ok(())
    }

    fn change_folder(&mut self, target: Option<&Word>) {
        let reached = target.and_then(|target| target.paths(&self.folders));
        // Only a folder that is there has a parent to resolve.
        if reached.iter().flatten().any(|folder| questions::resolve_path(&format!("{folder}/..")).is_err()) {
            self.if_cd_failed = union(self.if_cd_failed.take(), self.folders.clone());
        }
        self.folders = reached;
    }
}

//! Follows a command's syntax tree, and notes what it would run and write.

use std::mem;
use std::rc::Rc;

use crate::places::{Ends, Navigator, Places};
use crate::streams::{self, Piece};
use crate::syntax::{Branch, Chain, Command, Kind, Link, List, Part, Pipeline, RawWord, Redirect};
use crate::wrappers::{self, Action, Folder};
use crate::{Result, Survey, TOO_DEEP, Word, parse};

/// Counts wrappers, calls and inner shells too. It is well within the plugin's stack.
const MAX_DEPTH: usize = 64;
/// Loops, calls and inner shells go over text again. This keeps the work, counted in bytes, linear all the same.
const BASE_BUDGET: usize = 1 << 20;
const BUDGET_PER_BYTE: usize = 16;
/// How often a loop is followed before the folders that it reaches count as unknown.
const LOOP_ROUNDS: usize = 2;

pub fn survey(command: &str, cwd: &str) -> Result<Survey> {
    let mut walker = Walker { budget: BASE_BUDGET + BUDGET_PER_BYTE * command.len(), ..Walker::default() };
    walker.script(command, Start { places: &Places::at(cwd), stdin: &[] })?;
    Ok(walker.survey)
}

/// What a command starts with.
#[derive(Clone, Copy)]
struct Start<'a> {
    places: &'a Places,
    stdin: &'a [Piece],
}

struct Function {
    name: String,
    body: Rc<Command>,
}

#[derive(Default)]
struct Walker {
    survey: Survey,
    navigator: Navigator,
    functions: Vec<Function>,
    /// What has been printed into the innermost pipe or substitution.
    stdout: Vec<Piece>,
    /// Where a `break`, `continue` or `return` may have left the innermost loop or function.
    jumps: Places,
    depth: usize,
    budget: usize,
}

impl Walker {
    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.budget = self.budget.checked_sub(bytes).ok_or("it repeats too much to follow")?;
        Ok(())
    }

    fn nested(&mut self, walk: impl FnOnce(&mut Self) -> Result<Ends>) -> Result<Ends> {
        if self.depth == MAX_DEPTH {
            return Err(TOO_DEEP.into());
        }
        self.spend(1)?;
        self.depth += 1;
        let ends = walk(self);
        self.depth -= 1;
        ends
    }

    fn capture(&mut self, walk: impl FnOnce(&mut Self) -> Result<Ends>) -> Result<Vec<Piece>> {
        let outer = mem::take(&mut self.stdout);
        walk(self)?;
        Ok(mem::replace(&mut self.stdout, outer))
    }

    fn script(&mut self, script: &str, start: Start) -> Result<Ends> {
        self.spend(script.len())?;
        self.list(&parse::parse(script)?, start)
    }

    fn list(&mut self, list: &List, start: Start) -> Result<Ends> {
        let mut ends = Ends::unmoved(start.places);
        for chain in list {
            let before = ends.either();
            ends = self.if_reached(&before, start, |walker, start| walker.chain(chain, start))?;
            if chain.background {
                ends = Ends::unmoved(&before);
            }
        }
        Ok(ends)
    }

    /// Walks from these places. If there are none the code seems dead: it is checked all the same, and leads nowhere.
    fn if_reached(
        &mut self,
        places: &Places,
        otherwise: Start,
        walk: impl FnOnce(&mut Self, Start) -> Result<Ends>,
    ) -> Result<Ends> {
        if places.is_empty() {
            walk(self, otherwise)?;
            return Ok(Ends::default());
        }
        walk(self, Start { places, ..otherwise })
    }

    fn chain(&mut self, chain: &Chain, start: Start) -> Result<Ends> {
        let mut ends = self.pipeline(&chain.first, start)?;
        for (link, pipeline) in &chain.rest {
            let reached = match link {
                Link::And => mem::take(&mut ends.success),
                Link::Or => mem::take(&mut ends.failure),
            };
            ends.add(&self.if_reached(&reached, start, |walker, start| walker.pipeline(pipeline, start))?);
        }
        Ok(ends)
    }

    fn pipeline(&mut self, pipeline: &Pipeline, start: Start) -> Result<Ends> {
        if let [only] = &pipeline.commands[..] {
            let ends = self.command(only, start)?;
            return Ok(if pipeline.negated { Ends { success: ends.failure, failure: ends.success } } else { ends });
        }
        let mut piped = start.stdin.to_vec();
        for command in &pipeline.commands {
            piped = self.capture(|walker| walker.command(command, Start { stdin: &piped, ..start }))?;
        }
        self.stdout.extend(piped);
        Ok(Ends::unmoved(start.places))
    }

    fn command(&mut self, command: &Command, start: Start) -> Result<Ends> {
        self.nested(|walker| {
            let input = walker.redirects(&command.redirects, start.places)?;
            let stdin = if input.is_empty() { start.stdin } else { &input };
            walker.command_body(&command.kind, Start { stdin, ..start })
        })
    }

    fn command_body(&mut self, kind: &Kind, start: Start) -> Result<Ends> {
        let mut ends = Ends::unmoved(start.places);
        match kind {
            Kind::Simple { assignments, words } => {
                self.expand_all(assignments, start.places)?;
                let words = self.expand_all(words, start.places)?;
                ends = self.call_or_run(&words, start)?;
            }
            Kind::Group(list) => ends = self.list(list, start)?,
            Kind::Subshell(list) => _ = self.list(list, start)?,
            Kind::If { branches, otherwise } => ends = self.if_clause(branches, otherwise, start)?,
            Kind::Case { words, arms } => {
                self.expand_all(words, start.places)?;
                for arm in arms {
                    ends.add(&self.list(arm, start)?);
                }
            }
            Kind::Loop { words, body } => {
                self.expand_all(words, start.places)?;
                ends = self.repeat(body, start)?;
            }
            Kind::Function { name, body } => {
                // It may be called where we do not see it, as after `export -f`.
                self.call(body, start)?;
                self.functions.retain(|function| function.name != *name);
                self.functions.push(Function { name: name.clone(), body: body.clone() });
            }
            Kind::Test(words) => _ = self.expand_all(words, start.places)?,
        }
        Ok(ends)
    }

    fn if_clause(&mut self, branches: &[Branch], otherwise: &List, start: Start) -> Result<Ends> {
        let mut ends = Ends::default();
        let mut untaken = start.places.clone();
        for branch in branches {
            let tested = self.if_reached(&untaken, start, |walker, start| walker.list(&branch.condition, start))?;
            ends.add(&self.if_reached(&tested.success, start, |walker, start| walker.list(&branch.body, start))?);
            untaken = tested.failure;
        }
        ends.add(&self.if_reached(&untaken, start, |walker, start| walker.list(otherwise, start))?);
        Ok(ends)
    }

    /// Each round of a loop starts where an earlier one may have ended.
    fn repeat(&mut self, body: &List, start: Start) -> Result<Ends> {
        let outer_jumps = mem::take(&mut self.jumps);
        let mut places = start.places.clone();
        for round in 0..=LOOP_ROUNDS {
            if round == LOOP_ROUNDS {
                places = Places::unknown();
            }
            let before = places.clone();
            places.add(&self.list(body, Start { places: &before, ..start })?.either());
            places.add(&self.jumps);
            if places == before {
                break;
            }
        }
        self.jumps.add(&outer_jumps);
        Ok(Ends::unmoved(&places))
    }

    fn call(&mut self, body: &Command, start: Start) -> Result<Ends> {
        let outer_jumps = mem::take(&mut self.jumps);
        let mut ends = self.command(body, start)?;
        ends.add(&Ends::unmoved(&mem::replace(&mut self.jumps, outer_jumps)));
        Ok(ends)
    }

    fn call_or_run(&mut self, words: &[Word], start: Start) -> Result<Ends> {
        let is_called = |function: &Function| words.first().is_some_and(|name| name.text == function.name);
        let Some(index) = self.functions.iter().position(is_called) else { return self.run(words, start) };
        // It is out of the list meanwhile, so that a recursive one is followed only once.
        let function = self.functions.swap_remove(index);
        let earlier_runs = self.survey.runs.len();
        let ends = self.call(&function.body, start)?;
        self.functions.push(function);
        // It may pass its arguments on, as `retry() { "$@" || "$@"; }` does.
        if self.survey.runs[earlier_runs..].iter().any(|(words, _)| words[0].text == "$@") {
            self.run(&words[1..], start)?;
        }
        Ok(ends)
    }

    fn run(&mut self, words: &[Word], start: Start) -> Result<Ends> {
        let mut ends = Ends::unmoved(start.places);
        let Some((program, arguments)) = words.split_first() else { return Ok(ends) };
        self.note_run(words, start.places)?;
        match program.text.as_str() {
            "cd" | "pushd" | "popd" => return Ok(self.navigator.change_folder(&program.text, arguments, start.places)),
            "mkdir" => return Ok(self.navigator.make_folders(arguments, start.places)),
            "exit" => return Ok(Ends::default()),
            "break" | "continue" | "return" => {
                self.jumps.add(start.places);
                return Ok(Ends::default());
            }
            _ => {}
        }
        let output = streams::output_of(program, arguments, start.stdin);
        self.spend(streams::size_of(&output))?;
        self.stdout.extend(output);
        for inner in wrappers::inner(program, arguments) {
            let places = match &inner.folder {
                Folder::Same => start.places.clone(),
                Folder::Named(folder) => start.places.inside(folder),
                Folder::Unknown => Places::unknown(),
            };
            let inner_ends = self.nested(|walker| walker.act(&inner.action, Start { places: &places, ..start }))?;
            if matches!(program.text.as_str(), "eval" | "command" | "builtin" | "source" | ".") {
                ends = inner_ends;
            }
        }
        Ok(ends)
    }

    fn act(&mut self, action: &Action, start: Start) -> Result<Ends> {
        match action {
            Action::Command(words) => self.run(words, start),
            Action::Script(script) => self.script(script, start),
            Action::File(words) => {
                self.note_run(words, start.places)?;
                Ok(Ends::unmoved(start.places))
            }
            Action::Stdin => {
                for piece in start.stdin {
                    if let Piece::File(file) = piece {
                        self.note_run(std::slice::from_ref(file), start.places)?;
                    }
                }
                self.script(&streams::text_of(start.stdin), Start { stdin: &[], ..start })
            }
        }
    }

    fn note_run(&mut self, words: &[Word], places: &Places) -> Result<()> {
        self.spend(words.iter().map(|word| word.text.len() + 1).sum())?;
        self.survey.runs.push((words.to_vec(), places.folders()));
        Ok(())
    }

    /// Notes the writes, and returns what is given as input.
    fn redirects(&mut self, redirects: &[Redirect], places: &Places) -> Result<Vec<Piece>> {
        let mut input = Vec::new();
        for redirect in redirects {
            match redirect {
                Redirect::Read(file) => match &file.parts[..] {
                    [Part::Process(list)] => input.extend(self.output(list, places)?),
                    _ => input.push(Piece::File(Rc::new(self.expand(file, places)?))),
                },
                Redirect::HereString(text) => input.push(Piece::Text(self.expand(text, places)?.text.into())),
                Redirect::HereDocument(body) => {
                    if let Some(body) = body.get() {
                        input.push(Piece::Text(self.expand(body, places)?.text.into()));
                    }
                }
                Redirect::Write(target) | Redirect::Duplicate(target) => {
                    let target = self.expand(target, places)?;
                    let is_descriptor = matches!(redirect, Redirect::Duplicate(_))
                        && target.text.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit());
                    if !is_descriptor {
                        self.survey.writes.push((target, places.folders()));
                    }
                }
            }
        }
        Ok(input)
    }

    fn output(&mut self, list: &List, places: &Places) -> Result<Vec<Piece>> {
        self.capture(|walker| walker.list(list, Start { places, stdin: &[] }))
    }

    fn expand_all(&mut self, words: &[RawWord], places: &Places) -> Result<Vec<Word>> {
        words.iter().map(|word| self.expand(word, places)).collect()
    }

    fn expand(&mut self, raw: &RawWord, places: &Places) -> Result<Word> {
        let mut word = Word { text: String::new(), literal: true, from_home: raw.from_home };
        for part in &raw.parts {
            match part {
                Part::Text(text) => word.text.push_str(text),
                Part::Unknown { text, commands } => {
                    for list in commands {
                        self.output(list, places)?;
                    }
                    word.text.push_str(text);
                    word.literal = false;
                }
                Part::Output(list) => {
                    let printed = streams::text_of(&self.output(list, places)?);
                    let printed = printed.trim_end_matches('\n');
                    word.text.push_str(if printed.is_empty() { "$(…)" } else { printed });
                    word.literal = false;
                }
                Part::Process(list) => {
                    self.output(list, places)?;
                    word.text.push_str("/dev/fd/63");
                }
            }
        }
        self.spend(word.text.len() + 1)?;
        Ok(word)
    }
}

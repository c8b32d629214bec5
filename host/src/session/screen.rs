//! A screen as an input-box plugin is given it.

use vt100::Cell;

use crate::plugin::wit::input_box::{self as wit, Attributes, Color, Modes, Run};
use crate::terminal::Model;

pub fn screen(model: &Model) -> wit::Screen {
    let (screen, (columns, rows)) = (model.screen(), model.size());
    let mut modes = Modes::empty();
    for (mode, on) in [
        (Modes::ALTERNATE_SCREEN, screen.alternate_screen()),
        (Modes::BRACKETED_PASTE, screen.bracketed_paste()),
        (Modes::MOUSE, screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None),
    ] {
        modes |= if on { mode } else { Modes::empty() };
    }
    let (row, column) = screen.cursor_position();
    wit::Screen {
        columns,
        rows: (0..rows)
            .map(|row| runs((0..columns).filter_map(|column| Some((column, screen.cell(row, column)?)))))
            .collect(),
        cursor: wit::Cursor { row, column, visible: !screen.hide_cursor() },
        modes,
        title: model.title().to_owned(),
        status_sequences: model.status_sequences().map(Into::into).collect(),
    }
}

fn runs<'a>(cells: impl Iterator<Item = (u16, &'a Cell)>) -> Vec<Run> {
    let style = |cell: &Cell| {
        (
            cell.fgcolor(),
            cell.bgcolor(),
            [cell.bold(), cell.dim(), cell.italic(), cell.underline(), cell.inverse()],
            cell.is_wide(),
        )
    };
    let (mut runs, mut open) = (Vec::<Run>::new(), None);
    for (column, cell) in cells.filter(|(_, cell)| !cell.is_wide_continuation()) {
        let (text, width) = (if cell.has_contents() { cell.contents() } else { " " }, 1 + u16::from(cell.is_wide()));
        // A cell with combining marks stands alone, so that a plugin can still count columns.
        let joins = (text.chars().nth(1).is_none()).then(|| style(cell));
        match runs.last_mut().filter(|_| joins.is_some() && joins == open) {
            Some(run) => {
                run.width += width;
                run.text.push_str(text);
            }
            None => {
                let all =
                    [Attributes::BOLD, Attributes::DIM, Attributes::ITALIC, Attributes::UNDERLINE, Attributes::INVERSE];
                let attributes = all
                    .into_iter()
                    .zip(style(cell).2)
                    .filter(|(_, on)| *on)
                    .fold(Attributes::empty(), |set, (one, _)| set | one);
                runs.push(Run {
                    column,
                    width,
                    text: text.into(),
                    foreground: color(cell.fgcolor()),
                    background: color(cell.bgcolor()),
                    attributes,
                });
            }
        }
        open = joins;
    }
    runs
}

fn color(color: vt100::Color) -> Color {
    match color {
        vt100::Color::Default => Color::Default,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(u32::from_be_bytes([0, red, green, blue])),
    }
}

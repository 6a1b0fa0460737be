//! Parallel efficiency against job size, as a table and as a plot.

use std::path::Path;

use plotters::prelude::*;

use super::report::{self, number};
use crate::Result;
use crate::row::Scores;
use crate::rows::batches::{JOB_SIZES, efficiency, efficiency_row_name};

/// A runtime's efficiency in percent, by job size in nanoseconds.
struct Curve {
    name: &'static str,
    points: Vec<(f64, f64)>,
}

impl Curve {
    /// The job size from which the curve stays at 90% or more, interpolated on a logarithmic scale.
    fn reaches_90(&self) -> String {
        let Some(last_below) = self.points.iter().rposition(|point| point.1 < 90.0) else {
            return format!("≤ {}", self.points[0].0);
        };
        let (small, low) = self.points[last_below];
        match self.points.get(last_below + 1) {
            Some((large, high)) => number(small * (large / small).powf((90.0 - low) / (high - low))),
            None => format!("> {small}"),
        }
    }
}

fn curves(run: &[Scores]) -> Vec<Curve> {
    let row = |size| Some((size as f64, run.iter().find(|scores| scores.row.name == efficiency_row_name(size))?));
    let rows: Vec<_> = JOB_SIZES.into_iter().filter_map(row).collect();
    let entries = rows.iter().take(1).flat_map(|(_, scores)| &scores.row.entries);
    entries
        .filter(|entry| entry.is_ours() || entry.is_peer())
        .map(|entry| {
            let points = rows.iter().filter_map(|&(size, scores)| Some((size, efficiency(scores, entry.name)?)));
            Curve { name: entry.name, points: points.collect() }
        })
        .filter(|curve| !curve.points.is_empty())
        .collect()
}

pub fn report(run: &[Scores]) {
    let line = |curve: Curve| {
        let at = |size| curve.points.iter().find(|point| point.0 == size as f64).map(|point| number(point.1));
        let cells = JOB_SIZES.map(|size| at(size).unwrap_or_default());
        [curve.name.into()].into_iter().chain(cells).chain([curve.reaches_90()]).collect()
    };
    let sizes = JOB_SIZES.map(|size| format!("{size} ns"));
    let header = ["runtime".into()].into_iter().chain(sizes).chain(["90% from (ns)".into()]);
    report::print("Efficiency in percent, by job size", header, 1, curves(run).into_iter().map(line).collect());
}

pub fn plot(run: &[Scores], path: &Path) -> Result<()> {
    const COLOURS: [(u8, u8, u8); 7] =
        [(213, 94, 0), (0, 114, 178), (0, 158, 115), (204, 121, 167), (230, 159, 0), (86, 180, 233), (90, 90, 90)];
    let curves = curves(run);
    if curves.is_empty() {
        return Err("there is nothing to plot: run the `efficiency` rows".into());
    }
    let canvas = SVGBackend::new(path, (800, 480)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let sizes = JOB_SIZES[0] as f64..JOB_SIZES[JOB_SIZES.len() - 1] as f64;
    let mut chart = ChartBuilder::on(&canvas)
        .caption(format!("Parallel efficiency with one job per item, {} workers", run[0].threads), ("sans-serif", 22))
        .margin(24)
        .x_label_area_size(44)
        .y_label_area_size(52)
        .build_cartesian_2d(sizes.log_scale(), 0.0..105.0)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style(("sans-serif", 16))
        .x_desc("job size")
        .y_desc("efficiency (%)")
        .x_label_formatter(&|&size| if size < 1e3 { format!("{size} ns") } else { format!("{} µs", size / 1e3) })
        .y_label_formatter(&|percent| format!("{percent}"))
        .draw()?;
    for (curve, (red, green, blue)) in curves.into_iter().zip(COLOURS.into_iter().cycle()) {
        let style = RGBColor(red, green, blue).filled().stroke_width(if curve.name == "vgjs" { 3 } else { 2 });
        chart
            .draw_series(LineSeries::new(curve.points, style).point_size(3))?
            .label(curve.name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerRight)
        .label_font(("sans-serif", 16))
        .background_style(WHITE)
        .border_style(BLACK)
        .draw()?;
    canvas.present().map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

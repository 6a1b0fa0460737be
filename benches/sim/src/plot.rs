//! Simulated efficiency against the number of cores, as SVG.

use std::path::Path;

use plotters::prelude::*;

use crate::Result;

/// `rows` has a name, and a percentage for each of `cores`.
pub fn draw(cores: &[usize], rows: &[(String, Vec<f64>)], path: &Path) -> Result<()> {
    #[rustfmt::skip]
    const COLOURS: [(u8, u8, u8); 9] = [
        (0, 0, 0), (140, 140, 140), (0, 114, 178), (86, 180, 233), (0, 158, 115),
        (213, 94, 0), (230, 159, 0), (204, 121, 167), (110, 60, 170),
    ];
    let doublings: Vec<_> = cores.iter().map(|&cores| (cores as f64).log2()).collect();
    let (first, last) = doublings.iter().fold((f64::MAX, 0.0), |(low, high), &it| (it.min(low), it.max(high)));
    if rows.is_empty() || first >= last {
        return Err("there is nothing to plot: run rows of efficiency, on at least two numbers of cores".into());
    }
    let canvas = SVGBackend::new(path, (800, 480)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption("Simulated scaling", ("sans-serif", 22))
        .margin(24)
        .x_label_area_size(44)
        .y_label_area_size(52)
        .build_cartesian_2d(first..last, 0.0..105.0)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_labels((last - first) as usize + 2)
        .label_style(("sans-serif", 16))
        .x_desc("simulated cores")
        .y_desc("the ideal time over ours (%)")
        .x_label_formatter(&|doublings| format!("{:.0}", doublings.exp2()))
        .y_label_formatter(&|percent| format!("{percent}"))
        .draw()?;
    for ((name, figures), (red, green, blue)) in rows.iter().zip(COLOURS.into_iter().cycle()) {
        let style = RGBColor(red, green, blue).filled().stroke_width(2);
        chart
            .draw_series(LineSeries::new(doublings.iter().copied().zip(figures.iter().copied()), style).point_size(3))?
            .label(name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::LowerLeft)
        .label_font(("sans-serif", 16))
        .background_style(WHITE)
        .border_style(BLACK)
        .draw()?;
    canvas.present().map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

import { startCuedPage } from "./cued.js";
import { $ } from "./dom.js";

startCuedPage(({ feedback, has_model: hasModel }) => {
  $("about-feedback").hidden = !hasModel;
  $("feedback").style.transform = `scale(${feedback?.probability ?? 0})`;
  $("feedback").classList.toggle("agrees", Boolean(feedback?.agrees));
});

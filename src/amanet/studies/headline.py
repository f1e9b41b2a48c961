"""The accuracy of one recipe, by subject."""

from amanet.studies.base import Study, summarize_variant
from amanet.studies.context import StudyContext
from amanet.studies.table import StudyTable
from amanet.utils.progress import Progress


class HeadlineStudy(Study):
    def build_table(self, context: StudyContext, progress: Progress) -> StudyTable:
        results = self.score_variants(context, progress)
        (result,) = results.values()
        rows = []
        if isinstance(result, list):
            for subject in context.scored_subjects:
                scores = [item for item in result if item.subject == subject.name]
                rows.append(summarize_variant(f"subject {subject.name}", scores, context))
        rows.append(summarize_variant("mean", result, context))
        rows = [{key: row[key] for key in row if not key.startswith("subject ")} for row in rows]
        return self.make_table(rows, self.describe_method(results, context), results, context)
